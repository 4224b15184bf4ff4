"""Kubernetes' rules for labels, and turning YAML's values into them."""

from __future__ import annotations

import datetime
import functools
import re

from ..api.prefix import DEFAULT_PREFIX, full_name
from ..host.errors import ProvisionError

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


def from_yaml(labels: object) -> dict[str, str]:
    """Return checked labels, with their names as given."""
    if not isinstance(labels, dict):
        raise ProvisionError(f"labels is {labels!r}. Make it a mapping, such as {{example.com/rack: r12}}.")
    checked: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for key, given in labels.items():
        name = name_from_yaml(key, "label name")
        checked[name] = _value_from_yaml(name, given)
        fault = problem(name, checked[name])
        if fault:
            raise ProvisionError(fault)
        if spellings.setdefault(full_name(name), name) != name:
            raise ProvisionError(f"{spellings[full_name(name)]} and {name} are the same label. Remove one.")
    return checked


def name_from_yaml(key: object, what: str) -> str:
    if isinstance(key, bool) or not isinstance(key, (str, int)):
        raise ProvisionError(f"YAML read a {what} as the {type(key).__name__} {key}. Quote it.")
    return str(key)


def _value_from_yaml(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (str, int, datetime.date)):
        return str(value)
    if isinstance(value, float):
        raise ProvisionError(
            f"YAML read the value of the label {name} as the number {value}, which may not be what you wrote: "
            '1.10 becomes 1.1. Quote it, as in "1.10".'
        )
    if value is None:
        raise ProvisionError(f'The label {name} has no value. Write true, or quote the text, as in "" or "null".')
    raise ProvisionError(f"The value of the label {name} is {value!r}. Give one word or number, and quote it.")


def _under(prefix: str, domains: tuple[str, ...]) -> bool:
    return any(prefix == domain or prefix.endswith(f".{domain}") for domain in domains)


def _shown(text: str) -> str:
    return repr(text if len(text) <= 320 else f"{text[:320]}...")
