"""Facts about the kubelet."""

from __future__ import annotations

import re

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from . import config, flags, layout
from .process import find_kubelet


def gather(root: Root, run: Runner) -> tuple[dict[str, object], list[str]]:
    """Return the facts, and a warning for each that could not be found."""
    command = layout.command(root, find_kubelet(root))
    facts: dict[str, object] = {
        "layout": layout.detect(root),
        "version": None,
        "node_name": layout.node_name(root),
        "config": {},
    }
    warnings = []
    if command:
        try:
            facts["version"] = version(root, run, command[0])
        except ProvisionError as error:
            warnings.append(str(error))
        try:
            facts["config"] = config.without_secrets(config.effective(root, flags.parse(command)))
        except ProvisionError as error:
            warnings.append(str(error))
    return facts, warnings


def version(root: Root, run: Runner, binary: str) -> str:
    printed = run(root.path(binary), "--version")
    match = re.search(r"\bv(\d+\.\d+\.\d+\S*)", printed)
    if not match:
        raise ProvisionError(f"`{binary} --version` printed no version: {printed.strip()[:100]!r}.")
    return match[1]
