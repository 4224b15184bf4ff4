"""The keys of stock NFD's nfd-worker.conf that we honour."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, Pattern

from ..discovery.catalog import SOURCES
from ..host.documents import parse_mapping
from ..host.errors import ProvisionError, suggestion
from ..host.root import CONFIG_DIR, Root
from ..host.times import parse_duration

CONFIG_FILE = f"{CONFIG_DIR}/nfd-worker.conf"
LOCAL = "local"
ALL_SOURCES = frozenset([*SOURCES, LOCAL])
_CORE = ("featureSources", "labelSources", "labelWhiteList", "noPublish", "sleepInterval")


class Options(NamedTuple):
    sleep_interval: float = 60
    feature_sources: frozenset[str] = ALL_SOURCES
    label_sources: frozenset[str] = ALL_SOURCES
    allowed: Pattern[str] = re.compile("")
    publish: bool = True


def installed(root: Root) -> Options:
    """Return the options of the worker on this machine, or the defaults if it has none."""
    return parse(parse_mapping(root.read_optional(CONFIG_FILE) or "", CONFIG_FILE), CONFIG_FILE)


def parse(document: object, origin: str) -> Options:
    """Refuse what we cannot honour: an option that is silently ignored means wrong labels."""
    core = _section(_section(document, origin, ["core"]).get("core"), f"core in {origin}", _CORE)
    no_publish = core.get("noPublish", False)
    if not isinstance(no_publish, bool):
        raise ProvisionError(f"core.noPublish in {origin} is {no_publish!r}. Use true or false.")
    pattern = core.get("labelWhiteList", "")
    try:
        allowed = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise ProvisionError(
            f"core.labelWhiteList in {origin} is {pattern!r}: {error}. Give a regular expression."
        ) from None
    return Options(
        _interval(core.get("sleepInterval", "60s"), f"core.sleepInterval in {origin}"),
        _sources(core.get("featureSources", ["all"]), f"core.featureSources in {origin}"),
        _sources(core.get("labelSources", ["all"]), f"core.labelSources in {origin}"),
        allowed,
        not no_publish,
    )


def _section(value: object, where: str, keys: list[str] | tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(value, (dict, type(None))):
        raise ProvisionError(f"{where} is {value!r}. Make it a mapping.")
    given = {key: item for key, item in (value or {}).items() if item is not None}
    for key in given:
        if key not in keys:
            raise ProvisionError(
                f"{where} has the key {key}, which this worker does not support. {suggestion(str(key), keys)}"
            )
    return given


def _interval(value: object, where: str) -> float:
    seconds = 0 if value in (0, "0") else parse_duration(str(value).lstrip("-"))
    if seconds is None:
        raise ProvisionError(f"{where} is {value!r}. Give a duration with a unit, such as 60s or 5m.")
    # As in stock NFD: never more often than each second, and never at all if it is not positive.
    return max(seconds, 1) if seconds and not str(value).startswith("-") else float("inf")


def _sources(value: object, where: str) -> frozenset[str]:
    if not isinstance(value, list):
        raise ProvisionError(f"{where} is {value!r}. Make it a list, such as [all, -system].")
    chosen: set[str] = set()
    for item in map(str, value):
        if item == "all":
            chosen |= ALL_SOURCES
        elif item.startswith("-") and item[1:] in ALL_SOURCES:
            chosen.discard(item[1:])
        elif item in ALL_SOURCES:
            chosen.add(item)
        else:
            raise ProvisionError(
                f"{where} names the source {item}, which this worker lacks. {suggestion(item, ALL_SOURCES)}"
            )
    return frozenset(chosen)
