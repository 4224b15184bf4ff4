"""The kubelet that runs now and the one that will start next, for a plan to compare."""

from __future__ import annotations

from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from . import config, flags, rancher, started
from .layout import Layout
from .process import Process


class Next:
    """The kubelet that would start on the machine at `root`."""

    def __init__(self, root: Root, layout: Layout) -> None:
        self.root = as_if_joined(root, layout)
        self.flags = layout.next_flags(self.root)
        self.config = config.with_defaults(config.effective(self.root, self.flags))

    def disk_thresholds(self) -> list[object]:
        """Return each amount of free disk space below which it evicts pods."""
        kinds = (config.eviction_thresholds(self.root, self.flags), self.config.get("evictionSoft") or {})
        return [kind[signal] for kind in kinds for signal in config.DISK_SIGNALS if signal in kind]


class Running:
    def __init__(self, root: Root, process: Process) -> None:
        self.process = process
        try:
            self.start = started.recall(root, root.path(STATE_DIR), process)
        except ProvisionError:
            # A file that it read is damaged by now. If that is ours, this run mends it.
            self.start = started.Start(process.identity(root), {}, None, certain=False)
        self.config = config.with_defaults(self.start.config)

    def differing_fields(self, coming: Next) -> set[str]:
        """An empty map counts as unset, since that is what it comes to in a drop-in."""
        fields = {*self.config, *coming.config} - {"apiVersion", "kind"}
        return {field for field in fields if self.config.get(field, {}) != coming.config.get(field, {})}

    def check_no_foreign_edits(self, coming: Next, our_fields: set[str]) -> None:
        """A restart would also apply what someone else has edited since the last, and we could not undo that."""
        if not self.start.certain:
            return
        given = flags.parse(self.process.command)
        compared = sorted({*given, *coming.flags} - {"config-dir"})
        edits = sorted(self.differing_fields(coming) - our_fields - config.AT_REGISTRATION)
        edits += [f"--{flag}" for flag in compared if given.get(flag) != coming.flags.get(flag)]
        if edits:
            raise ProvisionError(
                f"The kubelet's own settings were edited after it started ({', '.join(edits)}). A restart would apply "
                "that too, and we could not undo it. Revert the edit, or restart the kubelet, and run again."
            )


def as_if_joined(root: Root, layout: Layout) -> Root:
    """Stand in for the config that the installer writes when the node joins."""
    if layout.has_joined(root):
        return root
    given = layout.next_flags(root)
    if layout.is_rancher:
        files = {f"{given['config-dir']}/00-{layout.name}-defaults.conf": rancher.DEFAULTS}
    else:
        files = {given["config"]: ""} if given.get("config") else {}
    return root.after({path: text for path, text in files.items() if not root.exists(path)})
