"""Facts about the kubelet."""

from __future__ import annotations

import re

from ..engine import history
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..runtime import settings as runtime
from . import config, drop_in, layout, pulls, started


def gather(root: Root, run: Runner) -> tuple[dict[str, object], list[str]]:
    """Return the facts, and a warning for each that could not be found."""
    found = layout.find(root)
    command = found.command(root) if found else []
    facts: dict[str, object] = {
        "layout": found.name if found else None,
        "version": None,
        "node_name": layout.node_name(root),
        "config": {},
        "pulls": None,
        "history": history.load(root),
    }
    warnings = []
    if found and command:
        try:
            facts["version"] = version(root, run, found)
        except ProvisionError as error:
            warnings.append(str(error))
        try:
            facts["config"] = config.without_secrets(config.effective(root, found.present_flags(root)))
            facts["pulls"] = _pulls(root, run, found)
            warnings += drop_in.hidden_changes(root, found)
        except ProvisionError as error:
            warnings.append(str(error))
    return facts, warnings


def _pulls(root: Root, run: Runner, found: layout.Layout) -> dict[str, object]:
    """Go by what the running kubelet has read. A copy of a machine has no runtime to ask."""
    if found.process:
        settings = started.recall(root, root.path(STATE_DIR), found.process).config
    else:
        settings = config.effective(root, found.next_flags(root))
    endpoint = settings.get("containerRuntimeEndpoint") or runtime.DEFAULT_ENDPOINT
    return pulls.limits(config.with_defaults(settings), runtime.find(root, run, endpoint) if root.run else None)


def version(root: Root, run: Runner, found: layout.Layout) -> str:
    # The unit of an unknown layout may start anything.
    binary = (found.process.command if found.process and not found.is_rancher else found.command(root))[0]
    if found.name == "unknown" and not found.process:
        raise ProvisionError(f"{found.unit} starts {binary}, which is no kubelet, so the version is unknown.")
    printed = run(root.path(binary), "--version")
    match = re.search(r"\bv(\d+\.\d+\.\d+\S*)", printed)
    if not match:
        raise ProvisionError(f"`{binary} --version` printed no version: {printed.strip()[:100]!r}.")
    return match[1]
