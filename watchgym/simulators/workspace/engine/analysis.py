"""What a command may do to the shell's state. Knowing it spares most calls a rebuild and a snapshot."""

import re

import bashkit

# These run no other command, and neither read nor change the shell's variables.
_FILE_TOOLS = {
    *("cat", "chmod", "cp", "cut", "diff", "echo", "grep", "head", "ls", "mkdir"),
    *("mv", "rm", "rmdir", "stat", "tail", "touch", "tr", "uniq", "wc", "_wc"),
}
_SHELL_FEATURES = re.compile(r"[$`({!]|(?<![&>])&(?!&)")
_SEPARATORS = re.compile(r"&&|\|\||[;|\n]")

# These can change what `visible_state` leaves out: functions, attributes and the directory stack.
_CHANGE_HIDDEN_STATE = {
    *("builtin", "command", "declare", "dirs", "export", "local"),
    *("popd", "pushd", "readonly", "typeset", "unset", "wait"),
}


def is_stateless(command: str) -> bool:
    """True only if it neither changes the shell nor sees what other such commands leave, such as `$_`.

    This assumes that no function or alias is defined. Quotes are ignored, which errs towards False.
    """
    return not _SHELL_FEATURES.search(command) and all(
        part.strip(" ").partition(" ")[0] in _FILE_TOOLS for part in _SEPARATORS.split(command.strip())
    )


def survey(bash: bashkit.Bash, command: str) -> tuple[list[str], bool]:
    """The commands that a script names, and whether it may change state that `visible_state` misses."""
    try:
        analysis = bash.analyze(command)
    except bashkit.BashError:
        return [], True
    names = analysis.command_names
    return names, analysis.is_opaque or bool(analysis.functions) or not _CHANGE_HIDDEN_STATE.isdisjoint(names)


def visible_state(bash: bashkit.Bash) -> tuple[object, ...]:
    """The state that is cheap to read, less what every command overwrites."""
    state = bash.shell_state()
    variables = {**state.variables, "_": None}
    arrays = {**state.arrays, "PIPESTATUS": None}
    return state.cwd, state.env, variables, arrays, state.assoc_arrays, state.aliases
