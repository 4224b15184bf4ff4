"""The functions of Go's templates and of Sprig that rules may use."""

from __future__ import annotations

import json
import operator
import re
from typing import Any, Callable

from . import template_patterns
from .shapes import MAX_OUTPUT

_VERB = re.compile(r"%(-?0?[0-9]{0,2})(.?)", re.DOTALL)


def _typed(function: Callable[..., object], *kinds: type) -> Callable[..., object]:
    """Wrap a function so that it takes only arguments of exactly these types.

    Go checks the types of arguments, where Python would often carry on with a wrong answer.
    """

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


def as_text(value: object) -> str:
    if not isinstance(value, (str, int)):
        raise TypeError("it takes text or a number")
    return value if isinstance(value, str) else str(value).lower()


def _number(value: object) -> int:
    """Return a value as a whole number. As in Sprig, text that is no number is 0."""
    text = str(int(value)) if isinstance(value, int) else as_text(value)
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,18}", text) else 0


def _arithmetic(function: Callable[[int, int], int]) -> Callable[..., int]:
    def call(first: object, *others: object) -> int:
        total = _number(first)
        for other in others:
            total = function(total, _number(other))
            if abs(total) >> 63:
                raise TypeError("the result is too large")
        return total

    return call


def _divided(left: int, right: int) -> int:
    """Divide whole numbers and round towards zero, as Go does."""
    if not right:
        raise TypeError("it divides by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _pieces(separator: str, text: str, maximum: int = -1) -> list[str]:
    if not separator:
        return [*text] if maximum < 0 or maximum >= len(text) else [*text[: maximum - 1], text[maximum - 1 :]][:maximum]
    return text.split(separator, max(maximum - 1, -1)) if maximum else []


def _numbered(pieces: list[str]) -> dict[str, str]:
    return {f"_{number}": piece for number, piece in enumerate(pieces)}


def _join(separator: str, items: list[object]) -> str:
    texts = list(map(as_text, items))
    if sum(map(len, texts)) + len(separator) * len(texts) > MAX_OUTPUT:
        raise TypeError(f"it would give over {MAX_OUTPUT} characters")
    return separator.join(texts)


def _print(*values: object) -> str:
    """Join values as Go's `print` does, with a blank between two values if neither is text."""
    gaps = [not (isinstance(left, str) or isinstance(right, str)) for left, right in zip(("", *values), values)]
    return _join("", [" " * gap + as_text(value) for gap, value in zip(gaps, values)])


def _printf(form: object, *values: object) -> str:
    rest = list(values)

    def filled(match: re.Match[str]) -> str:
        width, verb = match.groups()
        if verb == "%":
            return "%"
        kinds = {"s": (str,), "q": (str,), "d": (int,), "x": (int,), "v": (str, int, bool)}.get(verb, ())
        if not rest or type(rest[0]) not in kinds:
            raise TypeError("it takes text for %s and %q, a number for %d and %x, and either for %v")
        value = rest.pop(0)
        if isinstance(value, int) and not isinstance(value, bool):
            return f"%{width}{'x' if verb == 'x' else 'd'}" % value
        text = json.dumps(value) if verb == "q" else as_text(value)
        size = abs(int(width.strip("-") or 0))
        return text.ljust(size) if width.startswith("-") else text.rjust(size, "0" if width.startswith("0") else " ")

    if sum(len(as_text(value)) for value in values) > MAX_OUTPUT:
        raise TypeError(f"it would give over {MAX_OUTPUT} characters")
    text = _VERB.sub(filled, as_text(form))
    if rest:
        raise TypeError("it has more values than places for them")
    return text


def _unique(items: list[object]) -> list[object]:
    return [item for number, item in enumerate(items) if item not in items[:number]]


def _of_list(function: Callable[..., object]) -> Callable[..., object]:
    """Wrap a function so that its first argument must be a list. The others may be of any type."""
    return lambda items, *values: function(_typed(list, list)(items), *values)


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
    "contains": _typed(lambda part, text: part in text, str, str),
    "hasPrefix": _typed(lambda part, text: text.startswith(part), str, str),
    "hasSuffix": _typed(lambda part, text: text.endswith(part), str, str),
    "trimPrefix": _typed(lambda part, text: text[len(part) :] if text.startswith(part) else text, str, str),
    "trimSuffix": _typed(lambda part, text: text[: len(text) - len(part)] if text.endswith(part) else text, str, str),
    "trimAll": _typed(lambda characters, text: text.strip(characters), str, str),
    "nospace": _typed(lambda text: "".join(text.split()), str),
    "toString": as_text,
    "print": _print,
    "printf": _printf,
    "default": lambda fallback, value=None: value or fallback,
    "empty": operator.not_,
    "ternary": lambda yes, no, condition: yes if _typed(bool, bool)(condition) else no,
    "split": _typed(lambda separator, text: _numbered(_pieces(separator, text)), str, str),
    "splitn": _typed(lambda separator, maximum, text: _numbered(_pieces(separator, text, maximum)), str, int, str),
    "splitList": _typed(_pieces, str, str),
    "join": _typed(_join, str, list),
    "list": lambda *items: list(items),
    "append": _of_list(lambda items, item: [*items, item]),
    "without": _of_list(lambda items, *unwanted: [item for item in items if item not in unwanted]),
    "has": lambda item, items: _of_list(operator.contains)(items, item),
    "rest": _typed(lambda items: items[1:], list),
    "initial": _typed(lambda items: items[:-1], list),
    "reverse": _typed(lambda items: items[::-1], list),
    "compact": _typed(lambda items: list(filter(None, items)), list),
    "uniq": _typed(_unique, list),
    "sortAlpha": _typed(lambda items: sorted(map(as_text, items)), list),
    "atoi": _typed(_number, str),
    "int": _number,
    "add": _arithmetic(operator.add),
    "add1": lambda value: _number(value) + 1,
    "sub": _arithmetic(operator.sub),
    "mul": _arithmetic(operator.mul),
    "div": lambda left, right: _divided(_number(left), _number(right)),
    "mod": lambda left, right: _number(left) - _number(right) * _divided(_number(left), _number(right)),
    "max": _arithmetic(max),
    "min": _arithmetic(min),
    "regexMatch": _typed(template_patterns.is_found, str, str),
    "regexFind": _typed(lambda pattern, text: "".join(template_patterns.find_all(pattern, text, 1)), str, str),
    "regexFindAll": _typed(template_patterns.find_all, str, str, int),
    "regexSplit": _typed(template_patterns.split, str, str, int),
    "regexReplaceAll": _typed(template_patterns.replace, str, str, str),
    "regexReplaceAllLiteral": _typed(
        lambda pattern, text, new: template_patterns.replace(pattern, text, new.replace("$", "$$")), str, str, str
    ),
}
