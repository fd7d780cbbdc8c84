"""Generated commands and scripts, each run in the workspace and by the real programs in a temporary folder.

`python tests/differential.py COUNT [EMULATION [SEED]]` prints the differences and the totals.
"""

import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from watchgym.core.errors import ToolError
from watchgym.simulators.workspace import Workspace

FILES = {
    "a.txt": "pear 3\napple 10\nFig 2\napple 10\n\nplum tart 7\n",
    "b.txt": "apple 10\nkiwi 1\nplum tart 8",
    "empty": "",
    ".hidden": "x=1\n",
    "data/t.csv": "id,name,amount\n1,ann,10.5\n2,bob,32\n3,ann,5\n",
    "data/c.json": '{"name": "demo", "sizes": [3, 1, 2], "deep": {"ok": true}}\n',
    "src/m.py": "def f(x):\n\treturn x + 1  # TODO\n",
    "run.sh": 'echo "got $1"\nsort b.txt > b.txt\nrm -f empty > nowhere/log\n',
}

# The real programs run these, so no operand may lead out of the folder: `mv` would replace even a device.
# `<name>` in a template is one of these, drawn anew each time.
PARTS = {
    name: choices.split(" ¦ ")
    for name, choices in {
        "file": "a.txt ¦ a.txt ¦ b.txt ¦ data/t.csv ¦ src/m.py ¦ empty",
        "any": "<file> ¦ <file> ¦ missing ¦ data",
        "many": "<any> ¦ <any> <any> ¦ <file> missing <file> ¦ *.txt",
        "out": "out ¦ out ¦ a.txt ¦ data/new ¦ nowhere/log ¦ data ¦ src/new",
        "word": "apple ¦ ann ¦ TODO ¦ 10 ¦ zebra ¦ '^p' ¦ '[0-9]$' ¦ 'a.*e'",
        "n": "1 ¦ 2 ¦ 3",
        "filter": (
            "sort ¦ sort -r ¦ sort -u ¦ sort -k2 -n ¦ sort -t, -k3,3nr ¦ sort -f ¦ uniq ¦ uniq -c ¦ uniq -d"
            " ¦ head -n <n> ¦ head -<n> ¦ head -n -<n> ¦ head -c 5 ¦ tail -n <n> ¦ tail -n +<n> ¦ tail -c 4"
            " ¦ wc ¦ wc -l ¦ wc -c ¦ wc -w ¦ cat ¦ cat -n ¦ cat -A ¦ tac ¦ nl ¦ rev ¦ cut -d, -f<n>"
            " ¦ cut -d' ' -f2- ¦ cut -c1-<n> ¦ grep <word> ¦ grep -v <word> ¦ grep -c <word>"
            " ¦ grep -in <word>"
            " ¦ grep -l <word> ¦ grep -o <word> ¦ grep -w <word> ¦ grep -A1 <word> ¦ grep -q <word>"
            " ¦ grep -E 'a|10' ¦ sed -n <n>p ¦ sed 's/a/A/g' ¦ sed <n>d ¦ sed -n '2,$p' ¦ sed '/apple/d'"
            " ¦ sed -E 's/([a-z]+) ([0-9]+)/\\2 \\1/' ¦ awk '{print $<n>}' ¦ awk 'END {print NR}'"
            " ¦ awk -F, 'NR>1 {s+=$3} END {print s}' ¦ awk '{printf \"%-6s|%d\\n\", $1, NF}' ¦ md5sum"
            " ¦ sha256sum ¦ paste -sd, ¦ fold -w 4 ¦ od -c ¦ expand"
        ),
        "piped": (
            "<filter> ¦ <filter> ¦ tr a-z A-Z ¦ tr -d '\\n' ¦ tr -s ' ' ¦ tee <out> ¦ xargs echo ¦ base64"
        ),
        "look": (
            "<filter> <file> ¦ <filter> <many> ¦ <filter> < <any> ¦ cat <file> | <piped> | <piped> ¦ ls"
            " ¦ ls <many>"
            " ¦ ls -a ¦ ls -A <any> ¦ ls -R ¦ ls -d */ ¦ ls -1F ¦ ls -r ¦ ls -S *.txt ¦ ls data src"
            " ¦ ls -l <file> | awk '{print $1, $5, $9}' ¦ ls -la | wc -l ¦ ls -l data | tail -n +2 | wc -w"
            " ¦ find . -type f | sort ¦ find <many> -name '*.txt' | sort ¦ find . -maxdepth 1 -type d | sort"
            " ¦ find . -type f -mtime -1 | sort ¦ find . -type f -mmin +60 ¦ find . -empty | sort"
            " ¦ find . -name '*.py' -exec wc -l {} + ¦ find . -type f -size +0 -not -path './data/*' | sort"
            " ¦ grep -r <word> . | sort ¦ grep -rl <word> | sort ¦ grep -rn <word> --include='*.py' ."
            " ¦ diff <file> <any> ¦ diff -q <file> <file> ¦ diff -u <file> <file> | tail -n +3"
            " ¦ cmp <file> <any>"
            " ¦ stat -c '%s %n' <file> missing <file> ¦ du -b <file> missing <file> ¦ basename <any> .txt"
            " ¦ jq -r .name data/c.json ¦ jq -c '.sizes | sort' data/c.json ¦ jq . <any>"
            " ¦ jq keys data/c.json"
            " ¦ comm <(sort a.txt) <(sort b.txt) ¦ paste <file> <any> ¦ seq <n> 5"
            " ¦ echo $((7 / <n>)) {1..<n>}"
            " ¦ printf '%5.1f %s\\n' <n> x ¦ echo -e 'a\\tb' ¦ test -s <any> ¦ [[ -d <any> && 2 > 1 ]]"
            " ¦ expr 2 + <n>"
        ),
        "change": (
            "rm <many> ¦ rm -f <many> ¦ rm -r <many> ¦ rm -v <many> ¦ cp <any> <out> ¦ cp <many> src"
            " ¦ cp -r data <out>"
            " ¦ cp -n <file> <out> ¦ mv <any> <out> ¦ mv <many> src ¦ mkdir <any> new"
            " ¦ mkdir -p new/deep <any> last"
            " ¦ rmdir <many> ¦ touch <out> new ¦ chmod +x <many> ¦ chmod -R 700 <any> ¦ sed -i s/a/b/ <many>"
            " ¦ sed -i.bak 1d <file> ¦ truncate -s 2 <out> new ¦ sort -o <out> <file>"
            " ¦ find . -name '*.txt' -delete"
            " ¦ bash run.sh x ¦ . ./run.sh ¦ bash -c 'cat a.txt > <out>' ¦ echo \"$(cat a.txt) more\" > <out>"
        ),
        "simple": "<look> ¦ <look> ¦ <change>",
        "command": (
            "<simple> ¦ <simple> ¦ <simple> ¦ <simple> ¦ <simple> > <out> ¦ <simple> >> <out>"
            " ¦ <simple> && <simple>"
            " ¦ <simple> || echo failed $? ¦ <simple> 2>/dev/null; echo $? ¦ { <simple>; <simple>; } > <out>"
            ' ¦ for f in <many>; do <filter> "$f"; done ¦ x=$(<look>); echo "${#x} ${x%% *}"'
            ' ¦ while read -r a b; do echo "$b:$a"; done < <file> > <out> ¦ if <simple>; then echo yes; fi'
            " ¦ cat <file> | { <filter>; } > <out> ¦ cat <file> | (<filter>) >> <out>"
            " ¦ (<filter>) < <file> > <out>"
            " ¦ set -e; <simple>; echo after ¦ set -o pipefail; <look> | <piped>"
            " ¦ f() { <simple>; }; f > <out>"
            " ¦ cat > <out> <<END\n1 > 2 $(<look>)\nEND"
        ),
        "list": "[3, 1, 2] ¦ [0, 5] ¦ [] ¦ list(range(4)) ¦ [2.5, -1.0, 1e21]",
        "text": "'a b  c' ¦ 'Fig,10\\n' ¦ '' ¦ 'é 12 x3' ¦ open('a.txt').read() ¦ open('b.txt').readline()",
        "dict": "{'b': 1, 'a': 2} ¦ json.load(open('data/c.json'))['deep'] ¦ collections.Counter(<text>)",
        "items": (
            "<list> ¦ (x * 2 for x in <list>) ¦ (6 // x for x in <list>)"
            " ¦ (print(x) or x for x in <list> if x)"
            " ¦ map(abs, <list>) ¦ reversed(<list>) ¦ (a + b for a in <list> for b in <list>)"
        ),
        "pattern": "r'\\d+' ¦ r'\\d+$' ¦ r'(\\w) (\\w)' ¦ r'^[a-z]+' ¦ r'\\s*' ¦ r'[,$]' ¦ r'(?m)\\d$'",
        "value": (
            "sum(<items>) ¦ any(<items>) ¦ all(<items>) ¦ next(<items>, None) ¦ max(<items>)"
            " ¦ sorted(<items>)"
            " ¦ list(zip(<items>, <text>)) ¦ next(enumerate(<items>))"
            " ¦ [list(g) + list(g) for g in [<items>]]"
            " ¦ [(next(g), list(g)) for g in [zip(<list>, <list>)]] ¦ <text>.split() ¦ <text>.title().strip()"
            " ¦ <text>[::-1] ¦ <text>.splitlines() ¦ int(<text>) ¦ f'{<n> / 3:8.2f}|{<n>:03d}'"
            " ¦ '%s' % <list>"
            " ¦ re.findall(<pattern>, <text>) ¦ re.sub(<pattern>, r'[\\g<0>]\\n', <text>)"
            " ¦ re.split(<pattern>, <text>)"
            " ¦ bool(re.search(<pattern>, <text>)) ¦ re.sub(<pattern>, lambda m: m.group().upper(), <text>)"
            " ¦ re.compile(<pattern>).sub('-', <text>, count=1)"
            " ¦ [m.span() for m in re.finditer(<pattern>, <text>)]"
            " ¦ json.dumps(<dict>, sort_keys=True, indent=1) ¦ json.loads(<text>) ¦ sorted(<dict>.items())"
            " ¦ [max(d, key=d.get) for d in [<dict>]] ¦ sorted(<text>.split(), key=str.lower) ¦ <dict>['a']"
            " ¦ list(map(str.strip, open('<any>'))) ¦ list(csv.DictReader(open('data/t.csv')))"
            " ¦ list(enumerate(open('<file>'))) ¦ [sorted(g) for g in [(open(p).read() for p in ['<any>'])]]"
            " ¦ sorted(['<file>', '<file>'], key=os.path.getsize) ¦ [line for line in open('<any>')]"
            " ¦ statistics.mean(<list>) ¦ round(statistics.stdev(<list>), 6) ¦ math.floor(<list>[0])"
            " ¦ divmod(-7, <n>)"
            " ¦ sorted(os.listdir('<any>')) ¦ os.path.getsize('<file>') ¦ os.path.splitext('<any>')"
            " ¦ pathlib.Path('<any>').read_text() ¦ open('<out>', 'w').write(<text>) ¦ os.remove('<any>')"
            " ¦ os.rename('<any>', '<out>') ¦ callable(<list>) ¦ isinstance(<list>, (list, dict))"
            " ¦ str(datetime.date(2024, 2, 28) + datetime.timedelta(days=<n>)) ¦ bytearray(<n>)"
            " ¦ hasattr(<list>, '__iter__')"
        ),
        "script": (
            "print(<value>) ¦ print(<value>, <value>) ¦ x = <value>\nprint(repr(x))"
            " ¦ try:\n    print(<value>)\nexcept Exception as e:\n    print(type(e).__name__)"
            " ¦ def f():\n    try: return <value>\n    except: return 'failed'\nprint(f())"
            " ¦ with open('out', 'w') as f:\n    print(<value>, file=f)"
        ),
    }.items()
}
_IMPORTS = "import collections, csv, datetime, json, math, os, pathlib, re, statistics\n"
_TEMPLATE = re.compile(f"<({'|'.join(PARTS)})>")


def _fill(template, rng):
    return _TEMPLATE.sub(lambda part: _fill(rng.choice(PARTS[part[1]]), rng), template)


def generated(language, count, seed=0):
    rng = random.Random(seed)
    if language == "bash":
        commands = (_fill("<command>", rng) for _ in range(count))
        return list(commands)
    return [f"python -c {shlex.quote(_IMPORTS + _fill('<script>', rng))}" for _ in range(count)]


def real(command):
    """What the real programs print, with their exit code, and the files afterwards."""
    operands = re.sub(r"2>/dev/null|#!/bin/bash|o=/dev/stdout|sed '/apple/d'", "", command)
    assert not re.search(r"""(?:^|[\s'"=<>])(?:/\w|~|\.\./)""", operands), f"it leaves the folder: {command}"
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        done = subprocess.run(
            ["bash", "-c", f'python() {{ {shlex.quote(sys.executable)} -S "$@"; }}\n{command}'],
            cwd=folder,
            env={"PATH": "/usr/bin:/bin", "TZ": "UTC", "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=20,
            umask=0o022,
        )
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        files = {str(path.relative_to(folder)): path.read_bytes().decode() for path in paths}
    return done.stdout + (f"[exit code {done.returncode}]" if done.returncode else ""), files


def compare(command, emulation=2):
    """Whether the results are the "same", differ and are "refused", or differ though "silent"; and both."""
    workspace = Workspace(FILES, emulation=emulation)
    workspace.reset(0, {})
    quiet = f"{{\n{command}\n}} 2>/dev/null"
    try:
        text = workspace.call("bash", {"command": quiet})
    except ToolError as error:
        text = str(error)
    ours, theirs = (text, dict(workspace.facts()["files"])), real(quiet)
    if (ours[0].replace("\n[exit", "[exit"), ours[1]) == (theirs[0].replace("\n[exit", "[exit"), theirs[1]):
        return "same", ours, theirs
    return "refused" if workspace.unsupported else "silent", ours, theirs


def main(count, emulation=2, seed=0):
    for language, size in (("bash", count), ("python", count // 3)):
        totals = Counter()
        for command in sorted(set(generated(language, size, seed)), key=len):
            verdict, (text, files), (real_text, real_files) = compare(command, emulation)
            totals[verdict] += 1
            if verdict != "same":
                names = [name for name in files | real_files if files.get(name) != real_files.get(name)]
                print(verdict, repr(command.replace(_IMPORTS, "")), repr(text), repr(real_text), names)
        print(language, dict(totals))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
