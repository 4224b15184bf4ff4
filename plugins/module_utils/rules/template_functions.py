"""The functions of Go's templates and of Sprig that rules may use."""

from __future__ import annotations

import operator
from typing import Any, Callable

MAX_OUTPUT = 1 << 20


def _typed(function: Callable[..., object], *kinds: type) -> Callable[..., object]:
    """Go checks the types of arguments, where Python would often carry on with a wrong answer."""

    def call(*arguments: object) -> object:
        if tuple(map(type, arguments)) != kinds:
            raise TypeError(f"it takes {', '.join(kind.__name__ for kind in kinds)}")
        return function(*arguments)

    return call


def _comparing(function: Callable[[Any, Any], bool]) -> Callable[..., bool]:
    def call(left: object, *others: object) -> bool:
        if type(left) not in (int, str, bool) or any(type(other) is not type(left) for other in others):
            raise TypeError("it compares two numbers or two texts")
        if not others or (len(others) > 1 and function is not operator.eq):
            raise TypeError("it takes two arguments")
        return any(function(left, other) for other in others)

    return call


def _index(value: Any, *keys: Any) -> object:
    for key in keys:
        if isinstance(value, dict) and isinstance(key, str):
            value = value.get(key, "")
        elif isinstance(value, list) and isinstance(key, int) and not isinstance(key, bool) and 0 <= key < len(value):
            value = value[key]
        else:
            raise TypeError(f"there is no item {key!r}")
    return value


def _replace(old: str, new: str, text: str) -> str:
    if text.count(old) * len(new) > MAX_OUTPUT:
        raise TypeError(f"it would give over {MAX_OUTPUT} characters")
    return text.replace(old, new)


def _substr(start: int, end: int, text: str) -> str:
    stop = len(text) if end < 0 or end > len(text) else end
    if start > stop:
        raise TypeError("the start is past the end")
    return text[max(start, 0) : stop]


FUNCTIONS: dict[str, Callable[..., object]] = {
    **{name: _comparing(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "first": _typed(lambda items: items[0] if items else None, list),
    "last": _typed(lambda items: items[-1] if items else None, list),
    "index": _index,
    "len": len,
    "not": operator.not_,
    "lower": _typed(str.lower, str),
    "upper": _typed(str.upper, str),
    "trim": _typed(str.strip, str),
    "replace": _typed(_replace, str, str, str),
    "substr": _typed(_substr, int, int, str),
    "trunc": _typed(lambda count, text: text[:count] if count >= 0 else text[count:], int, str),
}
