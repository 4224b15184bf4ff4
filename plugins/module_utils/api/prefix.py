"""The prefix that a label gets if it has none. It stands alone, so that the facts need not load the API client."""

from __future__ import annotations

DEFAULT_PREFIX = "feature.node.kubernetes.io"


def full_name(name: str) -> str:
    return name if "/" in name else f"{DEFAULT_PREFIX}/{name}"
