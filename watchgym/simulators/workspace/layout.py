"""The fixed part of the file system, which all workspaces share."""

from watchgym.simulators.workspace.machine import FILE, FOLDER, LINK, Node

USER = "user"
HOSTNAME = "workstation"
ROOT = "/workspace"
HOME = f"/home/{USER}"

# Only what lies inside these can change.
WRITABLE = (f"{ROOT}/", "/tmp/", f"{HOME}/")

_PROGRAM_NAMES = """
    awk base64 basename bash bc cat chmod cmp column comm cp cut date dd df diff dirname du echo egrep
    env expr false fgrep file find fold grep gunzip gzip head hexdump hostname id install join jq less
    ln ls make md5sum mkdir mktemp mv nl od paste patch printenv printf ps pwd python python3 readlink
    realpath rev rg rm rmdir sed seq sh sha1sum sha256sum shuf sleep sort split stat strings tac tail
    tar tee test timeout touch tr tree true truncate uname uniq unzip uptime uuidgen wc which whoami
    xargs xxd yes yq zip
"""
# Common programs that are not here. Calling one is a limit of the emulation, and not a typo.
_ABSENT_NAMES = """
    7z apt apt-get black bzip2 cargo cc clang cmake conda crontab csplit dash dc diff3 dir docker dos2unix
    dpkg ed emacs flake8 g++ gcc gdb gem getent getopt git go gpg htop ifconfig ip java javac killall ldd
    locate lsblk lscpu lsof mount mypy mysql nc netstat node npm npx pathchk patchelf perl php ping pip pip3
    poetry psql pylint pytest python2 rsync ruby ruff rustc scp screen sdiff shred sponge sqlite3 ss ssh
    stdbuf strace stty su systemctl tmux top tox tput unxz uv vim whereis xz yarn zcat zgrep zsh zstd
"""
PROGRAMS, ABSENT_PROGRAMS = _PROGRAM_NAMES.split(), _ABSENT_NAMES.split()

SYSTEM: dict[str, Node] = {
    **dict.fromkeys(("/", "/dev", "/home", HOME, "/usr", "/usr/bin", ROOT), Node(FOLDER)),
    "/tmp": Node(FOLDER, mode=0o1777),
    "/bin": Node(LINK, b"usr/bin", 0o777),
    **{f"/dev/{name}": Node(FILE, mode=0o666) for name in ("null", "random", "urandom", "zero")},
    **{f"/usr/bin/{name}": Node(FILE, f'{name} "$@"\n'.encode()) for name in PROGRAMS},
}

# Keyed as `Machine.children` is: "/" is "".
SYSTEM_CHILDREN: dict[str, frozenset[str]] = {
    folder.rstrip("/"): frozenset(
        path.rpartition("/")[2]
        for path in SYSTEM
        if path != "/" and path.rpartition("/")[0] == folder.rstrip("/")
    )
    for folder, node in SYSTEM.items()
    if node.kind == FOLDER
}


def display(path: str) -> str:
    """A path as graders see it: relative to the workspace root, or absolute when outside it."""
    return "." if path == ROOT else path.removeprefix(f"{ROOT}/")
