"""The errors that entry points catch, and help in wording them."""

from __future__ import annotations

import difflib
from typing import Iterable


class ProvisionError(Exception):
    """A fault to show to the user as it is: what was found, where, and what to do."""


class ChangeError(ProvisionError):
    """A change began and failed. The message says what state the node is in."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known word, or lists them all."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(names)}."


def some(items: Iterable[str], separator: str = ", ", most: int = 10) -> str:
    """Name the first few, and count the rest."""
    listed = list(items)
    return separator.join(listed[:most] + ([f"and {len(listed) - most} more"] if len(listed) > most else []))
