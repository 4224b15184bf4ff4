"""The section `kubenode` of the worker's config: what stock NFD has no key for."""

from __future__ import annotations

import re
from typing import Any, Callable, Mapping, NamedTuple

from ....host.errors import ProvisionError, quoted, suggestion
from ...labels import grace, policy
from ...rules.shapes import mapping, text

MODES = ("node", "nodefeature", "none")
_LONGEST_GRACE = 7 * 86400


class ServiceOptions(NamedTuple):
    publish: str = "node"
    namespace: str = ""
    removal_grace: Mapping[str, float] = grace.DEFAULTS
    cleanup_on_exit: bool = False
    label_policy: policy.Policy = policy.Policy()
    metrics_file: str = ""
    metrics_address: str = "127.0.0.1"
    metrics_port: int = 0
    cluster_rules: bool = False
    write_burst: int = 60
    rule_taints: bool = False


def parse(section: object, where: str) -> ServiceOptions:
    given = mapping(section, where, ServiceOptions._fields)
    return ServiceOptions(**{key: check(key, value, f"{where}.{key}") for key, value in given.items()})


def check(key: str, value: object, where: str) -> Any:
    """Return one option in its own type. `where` is what the user knows it as."""
    return _CHECKS[key](value, where)


def _mode(value: object, where: str) -> str:
    if value not in MODES:
        raise ProvisionError(f"{where} is {quoted(value)}. {suggestion(str(value), MODES)}")
    return str(value)


def _matching(pattern: str, fix: str) -> Callable[[object, str], str]:
    def checked(value: object, where: str) -> str:
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise ProvisionError(f"{where} is {quoted(value)}. {fix}")
        return value

    return checked


def _grace(value: object, where: str) -> dict[str, float]:
    seconds = dict(grace.DEFAULTS)
    for pattern, given in mapping(value, where).items():
        if not re.fullmatch(r"[^/]+", text(pattern, f"A pattern in {where}")):
            raise ProvisionError(f"{where} has the pattern {pattern!r}. Match the file's name alone, as in gfd*.")
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", str(given)) or float(given) > _LONGEST_GRACE:
            raise ProvisionError(f"{where} gives {pattern} {quoted(given)}. Give seconds, from 0 to {_LONGEST_GRACE}.")
        seconds[pattern] = float(given)
    return seconds


def _flag(value: object, where: str) -> bool:
    word = str(value).lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ProvisionError(f"{where} is {quoted(value)}. Use true or false.")
    return word in ("true", "yes", "on", "1")


def _port(value: object, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", str(value)) or not (int(str(value)) == 0 or 1024 <= int(str(value)) <= 65535):
        raise ProvisionError(f"{where} is {quoted(value)}. Give a port from 1024 to 65535, or 0 for none.")
    return int(str(value))


def _burst(value: object, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", str(value)):
        raise ProvisionError(f"{where} is {quoted(value)}. Give a number of writes, or 0 for no limit.")
    return int(str(value))


_CHECKS: dict[str, Callable[[object, str], object]] = {
    "publish": _mode,
    "namespace": _matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "Name the namespace in which nfd-master runs."),
    "removal_grace": _grace,
    "cleanup_on_exit": _flag,
    "label_policy": policy.parse,
    "metrics_file": _matching(r"/[^\x00-\x1f]+\.prom", "Give an absolute path that ends in .prom."),
    "metrics_address": _matching(r"[0-9.]{7,15}|[0-9a-fA-F:.]*:[0-9a-fA-F:.]+", "Give an IP address, or :: for all."),
    "metrics_port": _port,
    "cluster_rules": _flag,
    "write_burst": _burst,
    "rule_taints": _flag,
}
