"""The version of the installed kubelet."""

from __future__ import annotations

import re

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from .layout import Layout


def of(root: Root, run: Runner, found: Layout) -> str:
    """Ask the kubelet's program, and return a text such as 1.34.3."""
    binary = (found.process.command if found.process and not found.is_rancher else found.command(root))[0]
    # The unit of an unknown layout may start anything.
    if found.name == "unknown" and not found.process:
        raise ProvisionError(f"{found.unit} starts {binary}, which is no kubelet, so the version is unknown.")
    printed = run(root.path(binary), "--version")
    match = re.search(r"\bv(\d+\.\d+\.\d+\S*)", printed)
    if not match:
        raise ProvisionError(f"`{binary} --version` printed no version: {printed.strip()[:100]!r}.")
    return match[1]


def release(version: str) -> tuple[int, ...]:
    """Return the major and the minor number."""
    return tuple(map(int, version.split(".")[:2]))
