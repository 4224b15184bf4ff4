"""Kubernetes' rules for labels."""

from __future__ import annotations

import functools
import re

from ..api.prefix import DEFAULT_PREFIX, full_name

_OPEN_PREFIXES = (DEFAULT_PREFIX, "profile.node.kubernetes.io")
# A stock nfd-master denies the first, and NodeRestriction refuses both to a kubelet.
_RESERVED_PREFIXES = ("kubernetes.io", "k8s.io")
_WORD = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?")
_DNS_PART = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?")
_WORD_RULE = "Use letters, digits, '-', '_' and '.', with a letter or digit at each end."


def problem(name: str, value: str, opened: tuple[str, ...] = ()) -> str | None:
    """Say why the API server would refuse this label from a kubelet, and what to do. `opened` prefixes pass."""
    fault = _name_problem(name, opened)
    if fault:
        return fault
    if len(value) > 63:
        return f"The value {_shown(value)} of the label {name} has {len(value)} characters. Shorten it to 63."
    if value and not _WORD.fullmatch(value):
        return f"The value {_shown(value)} of the label {name} is invalid. {_WORD_RULE}"
    return None


def is_reserved(name: str) -> bool:
    prefix = full_name(name).partition("/")[0]
    return _under(prefix, _RESERVED_PREFIXES) and not _under(prefix, _OPEN_PREFIXES)


def is_prefix(text: str) -> bool:
    return len(text) <= 253 and all(map(_DNS_PART.fullmatch, text.split(".")))


@functools.lru_cache(maxsize=512)
def _name_problem(name: str, opened: tuple[str, ...]) -> str | None:
    prefix, dummy, word = full_name(name).partition("/")
    if not is_prefix(prefix):
        return (
            f"The label name {_shown(name)} has an invalid prefix. Use a DNS name in lower case, such as example.com."
        )
    if len(word) > 63:
        return f"The label name {_shown(name)} has {len(word)} characters, not counting a prefix. Shorten it to 63."
    if not _WORD.fullmatch(word):
        return f"The label name {_shown(name)} is invalid. {_WORD_RULE}"
    if is_reserved(name) and prefix not in opened:
        return (
            f"The label {name} has a prefix that Kubernetes reserves. Use your own, or {' or '.join(_OPEN_PREFIXES)}."
        )
    return None


def _under(prefix: str, domains: tuple[str, ...]) -> bool:
    return any(prefix == domain or prefix.endswith(f".{domain}") for domain in domains)


def _shown(text: str) -> str:
    return repr(text if len(text) <= 320 else f"{text[:320]}...")
