"""The errors that entry points catch, and help in wording them."""

from __future__ import annotations

import difflib
from typing import Iterable

_SHOWN = 10


class ProvisionError(Exception):
    """A fault to show to the user as it is: what was found, where, and what to do."""


class ChangeError(ProvisionError):
    """A change began and failed. The message says what state the node is in."""


class UndoError(ChangeError):
    """A change failed, and the node did not get back to what it was."""


class CommandError(ProvisionError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known word, or lists them all."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(names)}."


def some(items: Iterable[str], separator: str = ", ") -> str:
    """Name the first few, and count the rest."""
    listed = list(items)
    return separator.join(listed[:_SHOWN] + ([f"and {len(listed) - _SHOWN} more"] if len(listed) > _SHOWN else []))
