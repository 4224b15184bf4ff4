"""The last merged config on which containerd came up. It outlasts a boot, and a shell can use it with no Python.

It must never hide a later edit of the installer's. So a merged config names the installer's files and their checksum.
"""

from __future__ import annotations

import os
import re
from typing import Sequence

from ..host.commands import Runner
from ..host.root import STATE_DIR, Root
from ..host.units import HEADER
from . import dumped
from .dumped import Dump
from .settings import config_file

FILE = f"{STATE_DIR}/containerd-last-good.toml"
SCRIPT = f"{STATE_DIR}/before-containerd.sh"
"""The unit runs this if the step in Python has not worked out a command."""
_FILES = "# Made from: "
_SUM = "# Their checksum: "
_SUM_OF_FILES = '{ printf "%s\\n" "$@"; cat $files; } </dev/null 2>/dev/null | cksum'
"""The installer's command, which is "$@", counts too: it may come to name another config."""
_SCRIPT = """\
{header}
# The unit of containerd reads this if Python is gone. "$@" is the installer's command.
files=$(sed -n 's/^{files}//p' {last_good} 2>/dev/null)
case " $* " in *" -c "* | *" -c="*) flag=-c ;; *) flag=--config ;; esac
sum=$({sum_of_files})
# A shell cannot tell why a start has failed. So after three failures in a row, the installer's config gets one try.
if grep -qsx "{sum}$sum" {last_good} && "$1" --config {last_good} config dump >/dev/null &&
    [ "$(cat {attempt} 2>/dev/null | wc -l)" -lt 3 ] && mkdir -p {folder} && cp -p {last_good} {config}; then
    echo >> {attempt}
    echo "containerd starts with the last settings of kubenode.provision that worked." >&2
    exec "$@" $flag {config}
fi
rm -f {attempt}
echo "containerd starts without the settings of kubenode.provision." >&2
"""


def script_text(config: str, attempt: str) -> str:
    """Return the text of SCRIPT, which starts containerd on a copy at `config` and counts its tries in `attempt`."""
    marks = {"files": _FILES, "sum": _SUM, "sum_of_files": _SUM_OF_FILES, "attempt": attempt}
    return _SCRIPT.format(header=HEADER, last_good=FILE, config=config, folder=os.path.dirname(config), **marks)


def keeping_command(config: str, attempt: str) -> str:
    """Return the shell command that keeps `config` once containerd is up, if `attempt` shows that it has it."""
    copying = f"cp -p {config} {FILE}.new && sync {FILE}.new && mv {FILE}.new {FILE}"
    return f"test ! -e {attempt} || cmp -s {config} {FILE} || {{ {copying}; }}"


def origin(root: Root, run: Runner, command: Sequence[str], theirs: Dump) -> str:
    """Return the comments for a merged config that name the installer's files, and their checksum as they are now."""
    their_file = config_file(command)
    # A dump of containerd 1 names the files that an import has found, and only the config itself has the pattern.
    configs = (dumped.parse(root.read_optional(their_file) or ""), theirs)
    imports = {each for values in configs for each in dumped.texts_in(values.get(("imports",), ""))}
    paths = {their_file, *(os.path.join(os.path.dirname(their_file), each) for each in imports)}
    files = " ".join(re.sub(r"\s", "?", root.path(path)) for path in sorted(paths))
    return f"{_FILES}{files}\n{_SUM}{_checksum(run, files, command)}\n"


def is_current(text: str, run: Runner, command: Sequence[str]) -> bool:
    """Return whether the installer's command and files are as they were when this merged config was made."""
    noted = re.search(f"(?m)^{_FILES}(.*)\n{_SUM}(.*)", text)
    return bool(noted and _checksum(run, noted[1], command) == noted[2])


def _checksum(run: Runner, files: str, command: Sequence[str]) -> str:
    return run("sh", "-c", f"files=$1; shift; {_SUM_OF_FILES}", "sh", files, *command).strip()
