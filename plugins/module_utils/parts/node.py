"""The node as it is now. Every part plans from this."""

from __future__ import annotations

import functools
from typing import Mapping, NamedTuple

from ..host.commands import Runner
from ..host.root import Root
from ..host.systemd import Systemd
from ..kubelet import checks, config, drop_in, facts
from ..kubelet.layout import UNITS, Layout, find
from ..kubelet.outlook import Running


class KubeletOptions(NamedTuple):
    """The role variables of these names, which hold for any part that restarts the kubelet."""

    layout: str
    verify_timeout: float
    verify_kubeconfig: str | None
    allow_pod_loss: bool


class Kubelet:
    """The installed kubelet. Each thing about it is looked up once, and only if a part asks."""

    def __init__(self, root: Root, run: Runner, options: KubeletOptions, settings: config.Config | None) -> None:
        """`settings` is None if this run leaves the kubelet's config alone."""
        self._root = root
        self._run = run
        self._settings = settings
        self.options = options

    @functools.cached_property
    def found(self) -> Layout | None:
        return find(self._root)

    @property
    def is_installed(self) -> bool:
        """One that was uninstalled may have left files."""
        return bool(self.found and (self.found.unit or self.found.process))

    @property
    def units(self) -> list[str]:
        """Every unit that may start a kubelet here, now or after another installer has run."""
        return sorted({*UNITS, self.found.unit} if self.found and self.found.unit else UNITS)

    @functools.cached_property
    def layout(self) -> Layout:
        """Refuses a kubelet that we cannot configure or restart."""
        return checks.check_layout(self.found, self.options.layout)

    @functools.cached_property
    def has_joined(self) -> bool:
        return self.layout.has_joined(self._root)

    @functools.cached_property
    def running(self) -> Running | None:
        process = self.layout.process
        return Running(self._root, process) if process and self.has_joined else None

    @functools.cached_property
    def version(self) -> str:
        return facts.version(self._root, self._run, self.layout)

    @functools.cached_property
    def our_fields(self) -> set[str]:
        """The fields that this run answers for: those that the user sets, and those that our drop-in has set."""
        if self._settings is None:
            return set()
        fields = set(self._settings)
        for path in drop_in.paths(self._root, self.found):
            fields.update(drop_in.settings_at(self._root, path))
        return drop_in.with_pull_pair(fields)


class Node(NamedTuple):
    root: Root
    run: Runner
    kubelet: Kubelet
    interpreter: str
    """The Python that is to run the worker."""
    supplies: Mapping[str, str]
    """What the controller has sent, for the `needs` of an earlier plan."""

    @property
    def systemd(self) -> Systemd:
        return Systemd(self.run)
