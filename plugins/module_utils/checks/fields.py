"""Check a user's fields. In a drop-in the kubelet ignores an unknown one in silence, and dies of a wrong type."""

from __future__ import annotations

import difflib
import re
from typing import Any, Callable, NamedTuple

from ..host.errors import CLOSE, ProvisionError, quoted
from ..host.secrets import HIDDEN
from ..kubelet import schema
from ..kubelet.config import Config, swap_behavior

_EXTRA = "kubelet_config_extra_args"
_DURATION = re.compile(r"[-+]?(0|((\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h))+)")


def _whole(bits: int) -> Callable[[object], bool]:
    return lambda value: (
        isinstance(value, int) and not isinstance(value, bool) and -(2 ** (bits - 1)) <= value < 2 ** (bits - 1)
    )


def _whole_from_text(value: object) -> object:
    return int(value) if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]{1,20}", value) else value


def _number_from_text(value: object) -> object:
    return float(value) if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]*\.?[0-9]+", value) else value


def _bool_from_text(value: object) -> object:
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _text_from_whole(value: object) -> object:
    return str(value) if isinstance(value, int) and not isinstance(value, bool) else value


class _Type(NamedTuple):
    fits: Callable[[object], bool]
    wanted: str
    convert: Callable[[object], object] = lambda value: value
    """INI inventories, -e and Jinja give text where a number or a boolean is meant, and the reverse."""


_TYPES = {
    "bool": _Type(lambda value: isinstance(value, bool), "true or false", _bool_from_text),
    "int32": _Type(_whole(32), "a whole number below 2147483648", _whole_from_text),
    "int64": _Type(_whole(64), "a whole number", _whole_from_text),
    "number": _Type(lambda value: type(value) in (int, float), "a number", _number_from_text),
    "text": _Type(lambda value: isinstance(value, str), "text, in quotes", _text_from_whole),
    "quantity": _Type(lambda value: type(value) in (str, int, float), "a number or a text such as 1Gi"),
    "duration": _Type(
        lambda value: isinstance(value, str) and bool(_DURATION.fullmatch(value)),
        "a duration such as 1m30s",
        _text_from_whole,
    ),
}


class FieldReview:
    """What holds for these fields on any release."""

    def __init__(self, given: Config, variable: str = _EXTRA) -> None:
        self._variable = variable
        self.wrong: list[str] = []
        self.unknown: list[str] = []
        self.nulls: list[str] = []
        """The paths of the fields that are to be unset."""
        self.settings: Config = self._walk(given, schema.tree(), "")
        """The fields, each in the type that the kubelet wants."""

    def _walk(self, value: Any, shape: Any, path: str) -> Any:
        if value is None:
            self.nulls.append(path)
        elif isinstance(shape, str):
            converted = _TYPES[shape].convert(value)
            if _TYPES[shape].fits(converted):
                return converted
            self._refuse(path, value, _TYPES[shape].wanted)
        elif schema.ITEMS in shape:
            if isinstance(value, list):
                return [self._walk(item, shape[schema.ITEMS], f"{path}[{index}]") for index, item in enumerate(value)]
            self._refuse(path, value, "a list")
        elif isinstance(value, dict):
            return {key: self._below(key, item, shape, f"{path}.{key}".lstrip(".")) for key, item in value.items()}
        else:
            self._refuse(path, value, "a mapping")
        return None

    def _below(self, key: object, value: object, shape: Any, path: str) -> object:
        if key in shape or schema.ANY_KEY in shape:
            return self._walk(value, shape.get(schema.ANY_KEY) or shape[key], path)
        self.unknown.append(f"{_EXTRA} has the field {path}, which we do not know. {_nearest(key, shape)}")
        return value

    def _refuse(self, path: str, value: object, wanted: str) -> None:
        shown = HIDDEN if path.startswith("staticPodURL") else quoted(value)
        self.wrong.append(f"{self._variable} sets {path} to {shown}. Make it {wanted}.")


def check(settings: Config, release: tuple[int, ...]) -> list[str]:
    """Refuse all that this release would not take as meant, and return warnings on what we cannot judge."""
    version = ".".join(map(str, release))
    review = FieldReview(settings)
    problems = list(review.wrong)
    if release <= schema.NEWEST:
        problems += [f"{unknown} The kubelet would ignore it in silence." for unknown in review.unknown]
    for field in settings:
        if release < schema.SINCE.get(field, release):
            since = ".".join(map(str, schema.SINCE[field]))
            problems.append(f"{_EXTRA} sets {field}, which kubelet {version} lacks. Remove it, or upgrade to {since}.")
    if release < (1, 38) and swap_behavior(settings) == "WorkloadControlledSwap":
        problems.append(f"{_EXTRA} asks for WorkloadControlledSwap, which kubelet {version} lacks. Upgrade to 1.38.")
    if release < (1, 32):
        for path in review.nulls:
            problems.append(
                f"{_EXTRA} sets {path} to null, which unsets nothing before 1.32. Give a value, or upgrade."
            )
        if "resolvConf" in settings:
            problems.append(
                f"The inventory sets resolvConf, which kubelet {version} ignores in a drop-in. "
                "Set it in the kubelet's main config, or upgrade to 1.32."
            )
    if problems:
        raise ProvisionError("\n".join(problems))
    return review.unknown


def _nearest(key: object, shape: dict[str, object]) -> str:
    spellings = {name.lower(): name for name in shape}
    close = difflib.get_close_matches(str(key).lower(), spellings, n=1, cutoff=CLOSE)
    return f"Did you mean {spellings[close[0]]}?" if close else "Look it up in the reference of KubeletConfiguration."
