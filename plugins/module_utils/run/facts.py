"""Facts about the kubelet."""

from __future__ import annotations

from ..engine import history
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..kubelet import config, layout, pull_limits, started, version
from ..kubelet.view import Kubelet
from . import secrecy


def gather(
    root: Root, run: Runner, seen: Kubelet | None = None, may_note: bool = False
) -> tuple[dict[str, object], list[str]]:
    """Return the facts, and a warning for each that could not be found. `seen` is a view that still holds."""
    secrecy.learn(root)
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
            facts["version"] = version.of_running(root, run, found, may_note)
        except ProvisionError as error:
            warnings.append(str(error))
        try:
            settings = config.without_secrets(config.effective(root, found.present_flags(root)))
            facts["config"] = root.secrets.hide_in_settings(settings)
            facts["pulls"] = _pulls(seen or Kubelet(root, run), found)
        except ProvisionError as error:
            warnings.append(str(error))
    return facts, root.secrets.hide(warnings)


def _pulls(kubelet: Kubelet, found: layout.Layout) -> dict[str, object]:
    """Return the limits on image pulls, by what the running kubelet has read, or else by what the next will.

    A copy of a machine has no runtime to ask.
    """
    root = kubelet.root
    if found.process:
        settings = started.recall(root, root.path(STATE_DIR), found.process).config
    else:
        settings = config.effective(root, found.next_flags(root))
    return pull_limits.limits(config.with_defaults(settings), kubelet.runtime(settings) if root.run else None)
