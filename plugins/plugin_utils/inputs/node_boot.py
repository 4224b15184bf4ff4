"""The checks on the variables of the role node_boot that need no node."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.boot import arguments, trial
from ...module_utils.host.errors import quoted
from .variables import Variables

_VARIABLE = "node_boot_kernel_args"
# A shell, GRUB's scripts and the kernel each read such a word as it is.
_PLAIN_WORD = re.compile(r"\w[\w.-]*(=[\w.,:=+/@%^!-]*)?", re.ASCII)
_NO_WAY_BACK = ("init", "rdinit", trial.MARK, *map(arguments.name_of, trial.TO_COME_BACK))


def spec(variables: Variables) -> dict[str, Any]:
    if variables["node_boot_state"] == "absent":
        return {}
    as_text = [
        name for name in (_VARIABLE, *variables.additions.get(_VARIABLE, ())) if isinstance(variables.raw(name), str)
    ]
    variables.problems += [
        f"{name} is text, which Ansible would split at each comma. Make it a list." for name in as_text
    ]
    if as_text:
        return {}
    words = [word for item in variables[_VARIABLE] or [] for word in item.split()]
    for place, word in enumerate(words):
        if word.isdecimal() or re.fullmatch(r"\d+-\d+", word):
            whole = f"{words[place - 1]},{word}"
            variables.problems.append(f"{_VARIABLE} has {word} alone. In [brackets], put quotes around {whole}.")
        elif not _PLAIN_WORD.fullmatch(word):
            variables.problems.append(
                f"{_VARIABLE} has {quoted(word)}. Give name or name=value, in letters, digits and _.,:=+/@%^!- alone."
            )
        elif arguments.name_of(word) in _NO_WAY_BACK:
            variables.problems.append(f"{_VARIABLE} has {word}, with which a failed trial would not end. Remove it.")
    return {"kernel_args": words}
