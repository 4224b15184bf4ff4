"""Checks on the shape of a user's document, with errors that name the nested key."""

from __future__ import annotations

import contextlib
from typing import Any, Collection, Iterator

from ...host.errors import ProvisionError, quoted, suggestion

MAX_OUTPUT = 1 << 20
"""The most characters that a template may give."""


@contextlib.contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except ProvisionError as error:
        raise ProvisionError(f"{place}: {error}") from None


def mapping(value: object, what: str, keys: Collection[str] | None = None) -> dict[Any, Any]:
    """Return a mapping, without its nulls if `keys` says which are known. Null itself counts as empty."""
    if not isinstance(value, (dict, type(None))):
        raise ProvisionError(f"{what} is {quoted(value)}. Make it a mapping.")
    if keys is None:
        return value or {}
    for key in value or {}:
        if key not in keys:
            raise ProvisionError(
                f"{what} has the unknown key {key}. {suggestion(str(key), keys) if keys else 'Remove it.'}"
            )
    return {key: item for key, item in (value or {}).items() if item is not None}


def sequence(value: object, what: str) -> list[Any]:
    if not isinstance(value, (list, type(None))):
        raise ProvisionError(f"{what} is {quoted(value)}. Make it a list.")
    return value or []


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ProvisionError(
            f"{what} is {quoted(value)}, which is not text. Quote it: YAML reads 0300 as 192, and 1.10 as 1.1."
        )
    return value


def texts(value: object, what: str) -> tuple[str, ...]:
    return tuple(text(item, f"An item of {what}") for item in sequence(value, what))


def scalar(value: object, what: str) -> str:
    """Return a value as text. Booleans and whole numbers are taken too, as NFD does."""
    return str(value).lower() if isinstance(value, int) else text(value, what)
