"""The JSON files in which we keep state on a node."""

from __future__ import annotations

import json
import os
from typing import Any, Callable, Mapping, NamedTuple, TypeVar

from .errors import NewerFormatError
from .files import put

T = TypeVar("T")
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class Store(NamedTuple):
    name: str
    """The file's name in the state folder."""
    format: int
    """The format that we write, which is also the newest that we read."""
    mode: int = 0o644

    def load(self, folder: str, parse: Callable[[Any], T]) -> T | None:
        """Return what `parse` makes of the file, or None if it is missing or damaged. Refuse a newer format."""
        path = os.path.join(folder, self.name)
        try:
            with open(path, encoding="utf-8") as stream:
                stored = json.load(stream)
            check_format(stored, self.format, path)
            return parse(stored)
        except _DAMAGE:
            return None

    def text(self, fields: Mapping[str, object]) -> str:
        return json.dumps({"format": self.format, **fields})

    def save(self, folder: str, fields: Mapping[str, object] | None, durable: bool = True) -> None:
        """Replace the file, or with None, remove it."""
        content = None if fields is None else self.text(fields).encode()
        put(os.path.join(folder, self.name), content, self.mode, durable)


def check_format(stored: Mapping[str, Any], newest: int, origin: str) -> None:
    """Refuse what a later release has written. We would misread it, and then write over it."""
    if stored.get("format", newest) > newest:
        raise NewerFormatError(
            f"{origin} has format {stored['format']}, from a newer release of kubenode.provision. This release reads "
            f"up to format {newest}. Upgrade the collection."
        )
