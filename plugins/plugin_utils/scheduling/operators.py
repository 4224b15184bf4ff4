"""Read the table in operators.yml."""

from __future__ import annotations

import fnmatch
import pathlib
from typing import Any

import yaml

from .blocks import AFFINITIES
from .paths import at, children, expand
from .site import POD, Site
from .templates import runs_everywhere

_HERE = "here"
_TABLE = yaml.safe_load(pathlib.Path(__file__).with_name("operators.yml").read_text(encoding="utf-8"))


def is_listed(group: str, kind: str) -> bool:
    return kind in _TABLE["kinds"].get(group, {})


def never_makes_pods(group: str, kind: str) -> bool:
    return any(fnmatch.fnmatchcase(f"{group}/{kind}", pattern) for pattern in _TABLE["never_pods"])


def rarely_makes_pods(group: str, kind: str) -> bool:
    is_built_in = "." not in group or group.endswith(".k8s.io")
    in_quiet_group = any(fnmatch.fnmatchcase(group, pattern) for pattern in _TABLE["quiet_groups"])
    return is_built_in or in_quiet_group or kind.endswith(tuple(_TABLE["quiet_kinds"]))


def parent_kind(group: str, kind: str) -> str | None:
    return _TABLE["inherits_from"].get(f"{group}/{kind}")  # type: ignore[no-any-return]


def of_indirect_pods(manifest: dict[str, Any], group: str, kind: str, name: str) -> list[str]:
    """Return the warning for an object that leads to pods in a way that no key of its own reaches."""
    entries = [
        each for pattern, each in _TABLE["indirect"].items() if fnmatch.fnmatchcase(f"{group}/{kind}/{name}", pattern)
    ]
    return [each["warning"] for each in entries if "unless" not in each or each["unless"] not in str(manifest)]


def sites(manifest: dict[str, Any], group: str, kind: str) -> tuple[list[Site], list[str]]:
    """Return the sites that our table gives for an operator's object, and the table's warnings for it."""
    entries = [entry for entry in _TABLE["kinds"][group][kind] if _applies(manifest, entry)]
    found = [
        Site(
            path,
            _TABLE["layouts"].get(entry.get("layout"), POD),
            _is_everywhere(manifest, entry, runs_everywhere(manifest, path)),
            _inherited(manifest, entry.get("inherits", {})),
            entry.get("needs", {}),
        )
        for entry in entries
        for path in (expand(manifest, entry["path"]) if "path" in entry else ())
        if entry.get("if") != _HERE or at(manifest, path) is not None
    ]
    return found, [entry["warning"] for entry in entries if "warning" in entry]


def _applies(manifest: dict[str, Any], entry: dict[str, Any]) -> bool:
    if "unless" in entry:
        path, value = entry["unless"]
        return str(at(manifest, path)).lower() != str(value)
    return entry.get("if", _HERE) == _HERE or at(manifest, entry["if"]) not in (None, False)


def _is_everywhere(manifest: dict[str, Any], entry: dict[str, Any], by_mode: bool) -> bool:
    told = entry.get("everywhere", by_mode)
    return bool(at(manifest, told) if isinstance(told, str) else told)


def _inherited(manifest: dict[str, Any], given: str | dict[str, Any]) -> dict[str, Any]:
    """Return what a site inherits: `given` itself, or the affinities at the path that it names.

    Tolerations are left out, since those of two sites add up by themselves.
    """
    if isinstance(given, dict):
        return given
    return {key: value for key, value in children(at(manifest, given)) if key in AFFINITIES}
