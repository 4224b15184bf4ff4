"""The prefix that a label gets if it has none."""

from __future__ import annotations

DEFAULT_PREFIX = "feature.node.kubernetes.io"


def full_name(name: str) -> str:
    return name if "/" in name else f"{DEFAULT_PREFIX}/{name}"


def short_name(name: str) -> str:
    prefix, dummy, word = name.partition("/")
    return word if prefix == DEFAULT_PREFIX else name
