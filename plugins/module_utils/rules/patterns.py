"""Regular expressions in Go's syntax, which NFD's users write."""

from __future__ import annotations

import re
import warnings
from typing import Match, Pattern

from ..host.errors import ProvisionError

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


def compile_pattern(pattern: object) -> Pattern[str]:
    try:
        if not isinstance(pattern, str):
            raise ValueError("it is not text")
        with warnings.catch_warnings():
            # Python warns of the forms whose meaning differs between its versions.
            warnings.simplefilter("error")
            return re.compile(_TOKEN.sub(_translate, pattern), re.ASCII)
    except (re.error, ValueError, Warning, OverflowError, RecursionError) as error:
        raise ProvisionError(f"{pattern!r} is no regular expression that we can use: {error}. Mend it.") from None


def _translate(match: Match[str]) -> str:
    token = match[0]
    if token.startswith("[:") and token[2:-2] in _CLASSES:
        return _CLASSES[token[2:-2]]
    if token.startswith("[:") or (token.endswith(("=", "!")) and token[0] == "(") or re.fullmatch(r"\\[1-9]", token):
        raise ValueError(f"{token} is not supported")
    return {r"\z": r"\Z", "(?<": "(?P<", "{,": r"\{,"}.get(token, token)
