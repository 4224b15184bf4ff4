"""The checks on the variables of the role node_boot that need no node."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.boot import arguments, trial
from ...module_utils.host.errors import quoted
from .variables import Variables

_ADDED, _REMOVED = "node_boot_kernel_args", "node_boot_removed_kernel_args"
# A shell, GRUB's scripts and the kernel each read such a word as it is.
_PLAIN_WORD = re.compile(r"\w[\w.-]*(=[\w.,:=+/@%^!-]*)?", re.ASCII)
_OF_THE_TRIAL = ("init", "rdinit", trial.MARK, *map(arguments.name_of, trial.TO_COME_BACK))
_OF_THE_ROOT = ("BOOT_IMAGE", "initrd", "root", "rootflags", "ro", "rw")


def spec(variables: Variables) -> dict[str, Any]:
    if variables["node_boot_state"] == "absent":
        return {}
    earlier = len(variables.problems)
    added, removed = _words(variables, _ADDED), _words(variables, _REMOVED)
    if len(variables.problems) > earlier:
        return {}
    for word in (word for word in added if arguments.name_of(word) in _OF_THE_TRIAL and word not in trial.TO_COME_BACK):
        variables.problems.append(f"{_ADDED} has {word}, with which a failed trial would not end. Remove it.")
    for word in removed:
        if arguments.name_of(word) in _OF_THE_ROOT:
            variables.problems.append(f"{_REMOVED} has {word}, which the boot loader has to give. Remove it.")
        elif arguments.name_of(word) in _OF_THE_TRIAL:
            variables.problems.append(f"{_REMOVED} has {word}, which a trial boot has to set itself. Remove it.")
        elif word in added:
            variables.problems.append(f"{_ADDED} and {_REMOVED} both have {word}. Remove it from one.")
    return {"kernel_args": added, "removed_args": removed}


def _words(variables: Variables, variable: str) -> list[str]:
    names = (variable, *variables.additions.get(variable, ()))
    as_text = [name for name in names if isinstance(variables.raw(name), str)]
    variables.problems += [
        f"{name} is text, which Ansible would split at each comma. Make it a list." for name in as_text
    ]
    words = [] if as_text else [word for item in variables[variable] or [] for word in item.split()]
    for place, word in enumerate(words):
        if word.isdecimal() or re.fullmatch(r"\d+-\d+", word):
            whole = f"{words[place - 1]},{word}"
            variables.problems.append(f"{variable} has {word} alone. In [brackets], put quotes around {whole}.")
        elif not _PLAIN_WORD.fullmatch(word):
            variables.problems.append(
                f"{variable} has {quoted(word)}. Give name or name=value, in letters, digits and _.,:=+/@%^!- alone."
            )
    return words
