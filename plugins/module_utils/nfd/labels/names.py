"""Kubernetes' rules for labels, and a stock nfd-master's for annotations, extended resources and taints."""

from __future__ import annotations

import functools
import re

from ...api import kinds
from ...api.prefix import DEFAULT_PREFIX, full_name
from ...api.taints import EFFECTS, Taint
from ...host.quantities import amount, is_amount

_OPEN_PREFIXES = (DEFAULT_PREFIX, "profile.node.kubernetes.io")
# A stock nfd-master denies the first, and NodeRestriction refuses both to a kubelet.
_RESERVED_PREFIXES = ("kubernetes.io", "k8s.io")
_LONGEST_ANNOTATION = 1024
_LARGEST_RESOURCE = 2**53
_WORD = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_DNS_PART = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?")
_WORD_RULE = "Use letters, digits, '-', '_' and '.', with a letter or digit at each end."


def problem(name: str, value: str, opened: tuple[str, ...] = ()) -> str | None:
    """Say why the API server would refuse this label from a kubelet, and what to do. `opened` prefixes pass."""
    fault = _name_problem(kinds.LABEL, name) or _value_problem(kinds.LABEL, name, value)
    if not fault and is_reserved(name) and full_name(name).partition("/")[0] not in opened:
        return (
            f"The label {name} has a prefix that Kubernetes reserves. Use your own, or {' or '.join(_OPEN_PREFIXES)}. "
            "An administrator can set it with node_admin_labels."
        )
    return fault


def problem_of(kind: str, name: str, value: str) -> str | None:
    """Say why this annotation or extended resource cannot be published, and what to do. Return None if it can."""
    fault = _name_problem(kind, name) or _closed_prefix(kind, name)
    if fault:
        return fault
    if kind == kinds.RESOURCE and not (is_amount(value) and amount(value) <= _LARGEST_RESOURCE):
        return f"The value {_shown(value)} of the resource {name} is no amount. Give one such as 4 or 2Gi."
    encoded = value.encode("utf-8", "replace")
    if kind == kinds.ANNOTATION and (len(encoded) > _LONGEST_ANNOTATION or encoded.decode() != value):
        return f"The value of the annotation {name} is no text of up to {_LONGEST_ANNOTATION} bytes. Shorten it."
    return None


def syntax_problem(kind: str, name: str, value: str) -> str | None:
    """Say why even an administrator could not set this label or taint."""
    return _name_problem(kind, name) or _value_problem(kind, name, value)


def taint_problem(taint: Taint, is_from_rule: bool) -> str | None:
    fault = syntax_problem("taint", taint.key, taint.value)
    if not fault and taint.effect not in EFFECTS:
        return f"The taint {taint.key} has the effect {_shown(taint.effect)}. Use one of: {', '.join(EFFECTS)}."
    if not fault and is_from_rule:
        return (
            _closed_prefix("taint", taint.key) if "/" in taint.key else f"The taint {taint.key} has no prefix. Add one."
        )
    return fault


@functools.lru_cache(maxsize=512)
def is_reserved(name: str) -> bool:
    prefix = full_name(name).partition("/")[0]
    return _under(prefix, _RESERVED_PREFIXES) and not _under(prefix, _OPEN_PREFIXES)


def is_prefix(text: str) -> bool:
    return len(text) <= 253 and all(map(_DNS_PART.fullmatch, text.split(".")))


@functools.lru_cache(maxsize=512)
def _name_problem(kind: str, name: str) -> str | None:
    prefix, dummy, word = full_name(name).partition("/")
    if not is_prefix(prefix):
        return (
            f"The {kind} name {_shown(name)} has an invalid prefix. Use a DNS name in lower case, such as example.com."
        )
    if len(word) > 63:
        return f"The {kind} name {_shown(name)} has {len(word)} characters, not counting a prefix. Shorten it to 63."
    return None if _WORD.fullmatch(word) else f"The {kind} name {_shown(name)} is invalid. {_WORD_RULE}"


def _value_problem(kind: str, name: str, value: str) -> str | None:
    if len(value) > 63:
        return f"The value {_shown(value)} of the {kind} {name} has {len(value)} characters. Shorten it to 63."
    if value and not _WORD.fullmatch(value):
        return f"The value {_shown(value)} of the {kind} {name} is invalid. {_WORD_RULE}"
    return None


def _closed_prefix(kind: str, name: str) -> str | None:
    prefix = full_name(name).partition("/")[0]
    if _under(prefix, ("kubernetes.io",)) and not _under(prefix, (DEFAULT_PREFIX,)):
        return f"The {kind} {name} has a prefix that Kubernetes reserves. Use your own, or {DEFAULT_PREFIX}."
    return None


def _under(prefix: str, domains: tuple[str, ...]) -> bool:
    return any(prefix == domain or prefix.endswith(f".{domain}") for domain in domains)


def _shown(text: str) -> str:
    return repr(text if len(text) <= 320 else f"{text[:320]}...")
