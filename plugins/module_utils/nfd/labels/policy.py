"""Which labels a node may give itself: the allow and deny lists of a stock nfd-master."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...host.errors import ProvisionError
from ..rules.patterns import ANYTHING, Regex, compile_pattern
from ..rules.shapes import mapping, texts, within
from ..rules.time_limit import TooSlowError
from . import names


class Policy(NamedTuple):
    denied: tuple[str, ...] = ()
    """Prefixes, or with a leading star, their endings."""
    extra: tuple[str, ...] = ()
    """Prefixes that are allowed even if they are denied or reserved."""
    allowed: Regex = ANYTHING

    def refusal(self, name: str) -> str | None:
        prefix, dummy, word = name.partition("/")
        for entry in self.denied if prefix not in self.extra else ():
            if prefix == entry or (entry.startswith("*") and prefix.endswith(entry[1:])):
                return f"The label {name} is denied by {entry} in denyLabelNs."
        return None if is_listed(self.allowed, word) else f"The label {name} does not match labelWhiteList."


def is_listed(white_list: Regex, word: str) -> bool:
    try:
        return white_list.finds(word)
    except TooSlowError:
        return False


def parse(given: object, where: str) -> Policy:
    section = mapping(given, where, ("denyLabelNs", "extraLabelNs", "labelWhiteList"))
    if not section:
        return Policy()
    with within(where):
        denied, extra = (texts(section.get(key), key) for key in ("denyLabelNs", "extraLabelNs"))
        for entry in (*(entry for entry in denied if entry != "*"), *extra):
            if not names.is_prefix(re.sub(r"^\*\.?", "", entry) if entry not in extra else entry):
                raise ProvisionError(
                    f"{entry!r} is no label prefix. Write example.com, or in denyLabelNs also *.example.com or *."
                )
        with within("labelWhiteList"):
            return Policy(denied, extra, compile_pattern(section.get("labelWhiteList", "")))
