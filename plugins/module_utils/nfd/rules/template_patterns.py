"""Sprig's functions for regular expressions. Go differs from Python on empty matches, and in how it names groups."""

from __future__ import annotations

import re
from functools import partial
from typing import Match, Pattern

from .patterns import compile_pattern
from .shapes import MAX_OUTPUT

_GROUP = re.compile(r"\$(?:\$|\{(\w+)\}|(\w+))", re.ASCII)


def is_found(pattern: str, text: str) -> bool:
    return compile_pattern(pattern).finds(text)


def find_all(pattern: str, text: str, maximum: int) -> list[str]:
    return [match[0] for match in _matches(pattern, text)[: maximum if maximum >= 0 else None]]


def split(pattern: str, text: str, maximum: int) -> list[str]:
    if not (maximum and text):
        return [""] if maximum and pattern else []
    cuts = [match for match in _matches(pattern, text) if match.end() and match.start() < len(text)]
    cuts = cuts[: maximum - 1] if maximum > 0 else cuts
    starts = [0, *(match.end() for match in cuts)]
    return [text[start:end] for start, end in zip(starts, [*(match.start() for match in cuts), len(text)])]


def replace(pattern: str, text: str, new: str) -> str:
    pieces = []
    at = size = 0
    for match in _matches(pattern, text):
        size += len(new) + new.count("$") * len(match[0])
        if size > MAX_OUTPUT:
            raise TypeError(f"it would give over {MAX_OUTPUT} characters")
        pieces += [text[at : match.start()], _GROUP.sub(partial(_group, match), new)]
        at = match.end()
    return "".join([*pieces, text[at:]])


def _matches(pattern: str, text: str) -> list[Match[str]]:
    """Return all matches as Go finds them: it passes over an empty match that follows another match directly."""

    def find(compiled: Pattern[str]) -> list[Match[str]]:
        found: list[Match[str]] = []
        for match in compiled.finditer(text):
            if match[0] or not found or found[-1].end() != match.start():
                found.append(match)
        return found

    return compile_pattern(pattern).use(text, find)


def _group(match: Match[str], reference: Match[str]) -> str:
    name = reference[1] or reference[2]
    if not name:
        return "$"
    try:
        return match[int(name) if name.isdigit() else name] or ""
    except IndexError:
        return ""
