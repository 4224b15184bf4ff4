"""Regular expressions in Go's syntax, which NFD's users write."""

from __future__ import annotations

import collections
import re
import time
import warnings
from typing import Callable, Match, NamedTuple, Pattern, TypeVar

from ...host.errors import ProvisionError, quoted
from .time_limit import TooSlowError, limited

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": r"\t ",
    "digit": "0-9",
    "lower": "a-z",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}
_TOKEN = re.compile(r"\\.|\[:\^?\w+:\]|\(\?<?[=!]|\(\?<|\{,", re.DOTALL)
_TOO_SLOW: collections.deque[tuple[str, str]] = collections.deque(maxlen=256)
"""Each pattern and text that were given up on."""
_SLOW_SECONDS = 0.02
T = TypeVar("T")


class Regex(NamedTuple):
    compiled: Pattern[str]

    def finds(self, text: str) -> bool:
        return not self.compiled.pattern or self.use(text, lambda pattern: bool(pattern.search(text)))

    def use(self, text: str, work: Callable[[Pattern[str]], T]) -> T:
        """Run `work`, which applies the pattern to `text`, unless that has proved too slow."""
        attempt = (self.compiled.pattern, text)
        if attempt not in _TOO_SLOW:
            began = time.monotonic()
            try:
                return limited(lambda: work(self.compiled))
            except TooSlowError:
                if time.monotonic() - began < _SLOW_SECONDS:
                    raise  # The time went on something else.
                _TOO_SLOW.append(attempt)
        raise TooSlowError(
            f"The pattern {quoted(attempt[0])} takes too long on {quoted(text)}. "
            "Write it with no repeat inside a repeat."
        )


ANYTHING = Regex(re.compile(""))


def compile_pattern(pattern: object) -> Regex:
    try:
        if not isinstance(pattern, str):
            raise ValueError("it is not text")
        with warnings.catch_warnings():
            # Python warns of the forms whose meaning differs between its versions.
            warnings.simplefilter("error")
            return Regex(re.compile(_TOKEN.sub(_translate, pattern), re.ASCII))
    except (re.error, ValueError, Warning, OverflowError, RecursionError) as error:
        raise ProvisionError(
            f"{pattern!r} is no regular expression that we can use: {error}. Use Go's syntax."
        ) from None


def _translate(match: Match[str]) -> str:
    token = match[0]
    if token.startswith("[:") and token[2:-2] in _CLASSES:
        return _CLASSES[token[2:-2]]
    if token.startswith("[:") or (token.endswith(("=", "!")) and token[0] == "(") or re.fullmatch(r"\\[1-9]", token):
        raise ValueError(f"{token} is not supported")
    return {r"\z": r"\Z", "(?<": "(?P<", "{,": r"\{,"}.get(token, token)
