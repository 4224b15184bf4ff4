"""Lines of ours in a boot loader's file that others write in too."""

from __future__ import annotations

import re

PIN = "kubenode-kept-kernel"
"""The name of the block that keeps a kernel the default."""


def body_of(text: str, name: str) -> str:
    found = _pattern(name).search(text)
    return found[1] if found else ""


def replaced(text: str, name: str, body: str) -> str:
    """Return the text with this block at its end. With an empty body, the block goes."""
    others = _pattern(name).sub("", text)
    others += "\n" if body and others and not others.endswith("\n") else ""
    return f"{others}# BEGIN {name}\n{body}\n# END {name}\n" if body else others


def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?ms)^# BEGIN {name}\n(.*?)\n# END {name}\n")
