"""The errors that entry points catch, and help in wording them."""

from __future__ import annotations

import contextlib
import difflib
import os
import re
import traceback
from typing import Iterable, Iterator

CLOSE = 0.75
"""How like a word a name has to be, from 0 to 1, for us to suggest it."""
_SHOWN = 10
_LONGEST_QUOTE = 100


class ProvisionError(Exception):
    """A fault to show to the user as it is: what was found, where, and what to do."""


class ChangeError(ProvisionError):
    """A change began and failed. The message says what state the node is in."""


class NothingKeptError(ChangeError):
    """A change failed, and the node has the settings that it had before."""


class UndoError(ChangeError):
    """A change failed, and the node did not get back to what it was."""


class NewerFormatError(ProvisionError):
    """Something was stored by a later release."""


class CommandError(ProvisionError):
    def __init__(self, message: str, output: str, stdout: str = "") -> None:
        super().__init__(message)
        self.output = output
        """What it has complained of, or else what it has printed."""
        self.stdout = stdout


class Refusals:
    """Collects refusals, so that one does not hide the next."""

    def __init__(self) -> None:
        self.texts: list[str] = []

    @contextlib.contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except ProvisionError as error:
            self.texts.append(str(error))

    def raise_any(self) -> None:
        if self.texts:
            raise ProvisionError("\n".join(dict.fromkeys(self.texts)))


def describe(error: BaseException) -> str:
    """Return an error's message. One that we did not foresee also gets its type and place, as it may have no text."""
    if isinstance(error, (ProvisionError, OSError)):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if re.search("module_utils|^kubenode/", frame.filename)] or frames
    place = f", in {ours[-1].name} at {os.path.basename(ours[-1].filename)}:{ours[-1].lineno}" if ours else ""
    what = traceback.format_exception_only(type(error), error)[-1].strip()
    return f"An unexpected error occurred: {what}{place}. Please report it."


def quoted(value: object) -> str:
    """Name a value in a refusal. A mapping or a list may hold a password anywhere, so it is named by its type."""
    if isinstance(value, (dict, list, tuple)):
        return f"{'a' if value else 'an empty'} {'mapping' if isinstance(value, dict) else 'list'}"
    text = re.sub(r"(?<=//)[^/\s]*(?=@)", "...", repr(value))
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known word, or lists them all."""
    names = sorted(known)
    longer = [name for name in names if name.startswith(word)]
    close = difflib.get_close_matches(word, names, n=1, cutoff=CLOSE) or (longer if len(longer) == 1 else [])
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(names)}."


def some(items: Iterable[str], separator: str = ", ") -> str:
    """Name the first few, and count the rest."""
    listed = list(items)
    return separator.join(listed[:_SHOWN] + ([f"and {len(listed) - _SHOWN} more"] if len(listed) > _SHOWN else []))
