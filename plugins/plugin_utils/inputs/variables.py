"""A host's variables as plain Python values of the right type, and all that is wrong with them."""

from __future__ import annotations

import contextlib
import datetime
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils.host.errors import ProvisionError, quoted, suggestion
from . import additions
from .argument_specs import VARIABLES

_FIXES = {
    "bool": "Use true or false.",
    "int": "Give a whole number.",
    "dict": "Make it a mapping.",
    "list": "Make it a list.",
}
_MOST_PROBLEMS = 50


class Variables:
    """Reading a bad value notes a problem and gives the default, so that one pass finds every problem."""

    def __init__(self, lookup: Callable[[str], Any], vaulted: Collection[str] = (), names: Iterable[str] = ()) -> None:
        """Take a `lookup` of variables, which gives None for one that is unset.

        Additions are looked for among `names`.
        """
        self.raw = lookup
        self.additions = additions.by_target(names)
        self.vaulted = vaulted
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self._values: dict[str, Any] = {}
        self._refused: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        """Return a variable's checked value with its additions, or its default if it is unset or refused.

        Null, as from a key with nothing after it, counts as unset.
        """
        if name not in self._values:
            self._values[name] = VARIABLES[name].get("default")
            self._refused.add(name)
            with self.checking():
                own = self.without_additions(name)
                added = {each: _addition(name, self.raw(each), each) for each in self.additions.get(name, [])}
                value = additions.joined(name, own, {each: added[each] for each in added if added[each] is not None})
                if value is not None:
                    self._values[name] = value
                self._refused.remove(name)
        return self._values[name]

    def without_additions(self, name: str) -> Any:
        given = self.raw(name)
        if given is None:
            return None
        return _addition(name, given, name) if name in self.additions else _converted(name, given, name)

    def is_refused(self, name: str) -> bool:
        """Return whether a variable that has been read was refused.

        A check of two variables together makes no sense once one is bad by itself.
        """
        return name in self._refused

    def number(self, name: str, least: int, maximum: int) -> int | None:
        value: int | None = self[name]
        if value is not None and (isinstance(value, bool) or not least <= value <= maximum):
            self._refuse(name, f"{name} is {quoted(value)}. Give a whole number from {least} to {maximum}.")
        return value

    def path(self, name: str) -> str | None:
        value: str | None = self[name]
        if value is not None and not re.fullmatch(r"/[^\x00-\x1f\\]*", value):
            self._refuse(name, f"{name} is {quoted(value)}. Give an absolute path, with no backslash.")
        return None if value is None else os.path.normpath(value)

    def has_task_file(self, name: str) -> bool:
        path = self.path(name)
        if path and not self.is_refused(name) and not os.path.isfile(path):
            self.problems.append(f"{name} is {path}, which is no file on the controller. Name a file of tasks.")
        return bool(path)

    @contextlib.contextmanager
    def checking(self, place: str = "") -> Iterator[None]:
        """Note what the block raises as a problem, and go on after it."""
        try:
            yield
        except ProvisionError as error:
            self.problems.append(f"{place}: {error}" if place else str(error))

    def raise_problems(self) -> None:
        problems = list(dict.fromkeys(self.problems))
        if len(problems) > _MOST_PROBLEMS:
            problems[_MOST_PROBLEMS:] = [f"There are {len(problems) - _MOST_PROBLEMS} more."]
        if problems:
            raise ProvisionError("\n".join(problems))

    def _refuse(self, name: str, problem: str) -> None:
        self._refused.add(name)
        self.problems.append(problem)


def _addition(name: str, given: object, source: str) -> Any:
    """Return the checked value of an addition to the variable `name`.

    Rules may be one text or mapping in place of a list, which then becomes an item.
    """
    if given is not None and VARIABLES[name]["type"] == "raw" and not isinstance(given, list):
        return [given]
    return None if given is None else _converted(name, given, source)


def _converted(name: str, given: object, source: str) -> Any:
    """Return a value in the type of the variable `name`, or refuse it.

    This uses the validator that Ansible runs on a role, so the two cannot disagree. Only the words are ours. `source`
    is the variable that holds the value: `name` itself, or an addition to it.
    """
    option = {key: value for key, value in VARIABLES[name].items() if key in ("type", "choices", "elements")}
    # It would make text of a mapping, which a later message might then quote.
    if option["type"] in ("str", "path") and isinstance(given, (dict, list)):
        raise ProvisionError(f"{source} is {quoted(given)}. Give text.")
    for item in given if option.get("elements") == "str" and isinstance(given, list) else ():
        if isinstance(item, (dict, list)):
            raise ProvisionError(f"{source} has {quoted(item)}. Give text for each item.")
    result = ArgumentSpecValidator({name: option}).validate({name: given})
    if not result.error_messages:
        return result.validated_parameters[name]
    if "choices" in option:
        fix = suggestion(str(given), filter(None, option["choices"]))
    else:
        fix = _FIXES.get(option["type"], "Give text.")
    # Text in the place of a mapping is most often that mapping, badly indented or quoted.
    shown = "text" if isinstance(given, str) and option["type"] == "dict" else quoted(given)
    raise ProvisionError(f"{source} is {shown}. {fix}")


def plain(value: object) -> Any:
    """Turn Ansible's own types into Python's, which also opens vaulted text."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, (bool, datetime.date)):
        return value
    if isinstance(value, int):
        return int(value)
    return float(value) if isinstance(value, float) else str(value)
