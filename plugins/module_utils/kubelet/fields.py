"""Check a user's fields. In a drop-in the kubelet ignores an unknown one in silence, and dies of a wrong type."""

from __future__ import annotations

import difflib
import re
from typing import Any, Callable

from ..host.errors import ProvisionError
from . import schema
from .config import HIDDEN, SECRET_FIELD, Config

_EXTRA = "kubelet_config_extra_args"
_DURATION = re.compile(r"[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)")


def _whole(bits: int) -> Callable[[object], bool]:
    return lambda value: (
        isinstance(value, int) and not isinstance(value, bool) and -(2 ** (bits - 1)) <= value < 2 ** (bits - 1)
    )


_TYPES: dict[str, tuple[Callable[[object], bool], str]] = {
    "bool": (lambda value: isinstance(value, bool), "true or false, without quotes"),
    "int32": (_whole(32), "a whole number below 2147483648, without quotes"),
    "int64": (_whole(64), "a whole number, without quotes"),
    "number": (lambda value: type(value) in (int, float), "a number, without quotes"),
    "text": (lambda value: isinstance(value, str), "text, in quotes"),
    "quantity": (lambda value: type(value) in (str, int, float), "a number or a text such as 1Gi"),
    "duration": (lambda value: isinstance(value, str) and bool(_DURATION.fullmatch(value)), "a duration such as 1m30s"),
}


def check(settings: Config, release: tuple[int, ...]) -> list[str]:
    """Refuse what this release would not take as meant, and return warnings on what we cannot judge."""
    version, unknown = ".".join(map(str, release)), []

    def walk(value: object, shape: Any, path: str) -> None:
        if value is None:
            if release < (1, 32):
                raise ProvisionError(
                    f"{_EXTRA} sets {path} to null, which unsets nothing before 1.32. Give a value, or upgrade."
                )
        elif isinstance(shape, str):
            _expect(path, value, *_TYPES[shape])
        elif schema.ITEMS in shape:
            _expect(path, value, lambda found: isinstance(found, list), "a list")
            for number, item in enumerate(value if isinstance(value, list) else []):
                walk(item, shape[schema.ITEMS], f"{path}[{number}]")
        else:
            _expect(path, value, lambda found: isinstance(found, dict), "a mapping")
            for key, item in value.items() if isinstance(value, dict) else ():
                below = f"{path}.{key}".lstrip(".")
                if key in shape or schema.ANY_KEY in shape:
                    walk(item, shape.get(schema.ANY_KEY) or shape[key], below)
                else:
                    unknown.append(f"{_EXTRA} has the field {below}, which we do not know. {_nearest(key, shape)}")

    walk(settings, schema.tree(), "")
    if unknown and release <= schema.NEWEST:
        raise ProvisionError(f"{' '.join(unknown)} The kubelet would ignore it in silence.")
    for field in settings:
        if release < schema.SINCE.get(field, release):
            since = ".".join(map(str, schema.SINCE[field]))
            raise ProvisionError(
                f"{_EXTRA} sets {field}, which kubelet {version} lacks. Remove it, or upgrade to {since}."
            )
    if release < (1, 32) and "resolvConf" in settings:
        raise ProvisionError(
            f"{_EXTRA} sets resolvConf, which kubelet {version} ignores in a drop-in. "
            "Set it in the kubelet's main config, or upgrade to 1.32."
        )
    return unknown


def _expect(path: str, value: object, fits: Callable[[object], bool], wanted: str) -> None:
    if not fits(value):
        shown = HIDDEN if path.startswith(SECRET_FIELD) else repr(value)[:100]
        raise ProvisionError(f"{_EXTRA} sets {path} to {shown}. Make it {wanted}.")


def _nearest(key: object, shape: dict[str, object]) -> str:
    spellings = {name.lower(): name for name in shape}
    close = difflib.get_close_matches(str(key).lower(), spellings, n=1)
    return f"Did you mean {spellings[close[0]]}?" if close else "Look it up in the reference of KubeletConfiguration."
