"""Refuse to revert a setting that the inventory still has, in a place where it no longer counts."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ansible.errors import AnsibleError

from ...module_utils.host.errors import ProvisionError, some
from ...module_utils.run import settings
from ...module_utils.run.answer import Answer
from ...module_utils.run.catalog import PARTS
from . import additions, spelling
from .argument_specs import OF_ROLE
from .request import read_spec
from .unread_files import Unread
from .variables import Variables, plain


class Stray(NamedTuple):
    variable: str
    """The variable that it would be if it counted."""
    value: object
    place: str
    fix: str
    would_win: bool = True
    """Whether it is meant to override the host's present value. A file for another inventory is not."""


def find(
    given: Mapping[str, Any], files: Iterable[Unread], template: Callable[[Any], Any], shared: Mapping[str, Any]
) -> Iterator[Stray]:
    """Yield each value under a misspelt name among the host's variables, and each of ours in these files.

    `shared` are the variables of the groups that all nodes are in.
    """
    for name, meant in spelling.meant_by(given).items():
        for variable in meant:
            yield Stray(variable, _evaluated(given[name], template), name, f"Rename that to {variable}, or delete it.")
    for file in files:
        misspelt = spelling.meant_by(file.variables)
        for name, value in file.variables.items():
            own = additions.target_of(str(name)) or str(name)
            for variable in misspelt.get(name, [own] if spelling.is_known(own) else []):
                place = f"{name} in {file.path}, which {file.why}"
                is_shared = variable in shared and shared[variable] == given.get(variable)
                how = "for this host's own group" if is_shared else "to null here"
                fix = f"Rename or delete that file. If it is for another inventory, set {variable} {how}."
                yield Stray(variable, _evaluated(value, template), place, fix, would_win=is_shared)


def check(
    answer: Answer, variables: Variables, given: Mapping[str, Any], roles: Collection[str], strays: Iterable[Stray]
) -> None:
    """Refuse a plan that takes a setting away which one of the strays has. `given` are the host's variables."""
    present = [role for role in roles if f"{role}_state" not in OF_ROLE[role] or variables[f"{role}_state"] != "absent"]
    lookup = functools.cache(variables.raw)
    own = _settings(lookup, given, present)
    lost = set(answer.altered) - settings.differing(own, _settings(lambda name: None, (), present))
    problems: dict[str, str] = {}
    for stray in strays:
        on_host = lookup(stray.variable)
        if stray.variable.endswith("_state") or (stray.variable in given and on_host is None):
            continue
        value = _without_nulls_of(on_host, stray.value)
        with_it = _settings(_overlaid(lookup, stray.variable, value), given, present)
        held = settings.differing(with_it, own)
        # Without the stray, a setting may also fall back to the value that all nodes share.
        falls_back = any(answer.altered.get(name) == settings.digest(with_it[name]) for name in held)
        if lost & held or (falls_back and stray.would_win):
            problems.setdefault(stray.place, f"This would revert what is still set by {stray.place}. {stray.fix}")
    if problems:
        lines = some((each.line() for each in answer.changes), "; ")
        raise ProvisionError("\n".join([some(problems.values(), "\n"), f"The plan is: {lines}."]))


def _overlaid(lookup: Callable[[str], Any], variable: str, value: object) -> Callable[[str], Any]:
    return lambda name: value if name == variable else lookup(name)


def _settings(lookup: Callable[[str], Any], names: Iterable[str], roles: Collection[str]) -> dict[str, object]:
    """Return the settings that these variables give. A bad value gives none."""
    variables = Variables(lookup, names=names)
    found: dict[str, object] = {}
    for role in roles:
        with contextlib.suppress(ProvisionError):
            found.update(settings.of(role, PARTS[role].spec(**read_spec(variables, role))))
    return found


def _without_nulls_of(own: object, stray: object) -> object:
    """Leave out each key that the host sets to null, which shows that it is meant to go."""
    if not (isinstance(own, dict) and isinstance(stray, dict)):
        return stray
    return {key: _without_nulls_of(own.get(key), item) for key, item in stray.items() if own.get(key, key) is not None}


def _evaluated(value: object, template: Callable[[Any], Any]) -> object:
    """Evaluate each text on its own, since one may need a variable that this host lacks."""
    if isinstance(value, Mapping):
        return {plain(key): _evaluated(item, template) for key, item in value.items()}
    if isinstance(value, list):
        return [_evaluated(item, template) for item in value]
    try:
        return plain(template(value))
    except AnsibleError:
        return "unknown"
