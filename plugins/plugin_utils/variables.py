"""A host's variables as plain Python values, each checked as it is read."""

from __future__ import annotations

import datetime
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils.host.errors import ProvisionError


class Variables:
    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self.get = lookup

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """Return one of `choices`, of which the first is the default."""
        value = self.get(name)
        if value is not None and value not in choices:
            raise ProvisionError(f"{name} is {value!r}. Use {' or '.join(choices)}.")
        return str(value or choices[0])

    def flag(self, name: str) -> bool | None:
        value = self.get(name)
        try:
            return None if value is None else bool(boolean(value))
        except TypeError:
            raise ProvisionError(f"{name} is {value!r}. Use true or false.") from None

    def seconds(self, name: str, default: int, least: int) -> int:
        value = self.get(name)
        if value is not None and not (re.fullmatch(r"[0-9]{1,6}", str(value)) and int(value) >= least):
            raise ProvisionError(f"{name} is {value!r}. Give a whole number of seconds, at least {least}.")
        return default if value is None else int(value)

    def number(self, name: str, most: int) -> int | None:
        value = self.get(name)
        if value is not None and not (re.fullmatch(r"[0-9]{1,6}", str(value)) and int(value) <= most):
            raise ProvisionError(f"{name} is {value!r}. Give a whole number from 0 to {most}.")
        return None if value is None else int(value)

    def path(self, name: str) -> str | None:
        value = self.get(name)
        if value is not None and not (isinstance(value, str) and re.fullmatch(r"/[^\x00-\x1f\\]*", value)):
            raise ProvisionError(f"{name} is {value!r}. Give an absolute path, with no backslash.")
        return None if value is None else os.path.normpath(value)


def plain(value: object) -> Any:
    """Strip Ansible's own types, and open vaulted text."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, (bool, datetime.date)):
        return value
    if isinstance(value, (int, float)):
        return value + 0
    return "".join(str(value))
