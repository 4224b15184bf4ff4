"""The node as it is now, and the options of a run. Every plan is made from these."""

from __future__ import annotations

import functools
import time
from typing import Mapping, NamedTuple

from ..boot import record
from ..boot.record import RebootRecord
from ..host.commands import Runner
from ..host.root import Root
from ..host.systemd import Systemd
from ..host.units import read_service
from ..kubelet import drop_in
from ..kubelet.starting import RUNTIME_UNIT
from ..kubelet.view import Kubelet
from ..proof.evidence import Evidence
from ..proof.head_start import HeadStart
from ..runtime.overlay import Overlay
from ..runtime.settings import DEFAULT_ENDPOINT, Runtime


class Options(NamedTuple):
    """The variables of these names, which hold for every part."""

    layout: str
    verify_timeout: float
    verify_kubeconfig: str | None
    allow_pod_loss: bool
    verify_pod: bool
    drain: str | None
    drain_timeout: float
    reboot: str
    reboot_timeout: int
    retries_kernel: bool
    controllers_boot: str
    """No variable: the boot id of the controller's kernel, which a container shares with its host."""
    start_revision: str
    """No variable: the revision of the controller's `start_program`."""
    worker_revision: str
    """No variable: the revision of the controller's worker."""


class Node:
    def __init__(
        self,
        root: Root,
        run: Runner,
        options: Options,
        interpreter: str,
        supplies: Mapping[str, str],
        is_drained: bool = False,
    ) -> None:
        self.root = root
        self.run = run
        self.options = options
        self.interpreter = interpreter
        """The Python that is to run the worker."""
        self.supplies = supplies
        """What the controller has sent, for the `needs` of an earlier plan."""
        self.is_drained = is_drained
        """Whether this run has just drained the node."""
        self.evidence = Evidence()
        """It fills as the plan is carried out."""
        self.head_start = HeadStart()
        self.boot_deadline = time.monotonic() + options.reboot_timeout
        """With an `unproven_boot`, until when the node may take to be as it was, on the monotonic clock."""
        self.systemd = Systemd(run)
        self.kubelet = Kubelet(root, run, options.layout)

    @functools.cached_property
    def unproven_boot(self) -> RebootRecord | None:
        """What was noted before a reboot of ours, if the node is in that boot and it has yet to be proven."""
        return record.of_this_boot(self.root)

    @functools.cached_property
    def drop_in_folders(self) -> list[str]:
        return drop_in.folders(self.root, self.kubelet.found)

    @property
    def runtime(self) -> Runtime | None:
        return self.kubelet.runtime(self.kubelet.config)

    @functools.cached_property
    def containerd(self) -> Overlay | None:
        """containerd's settings, with and without ours. It is None unless containerd runs, or should."""
        runtime = self.runtime
        if runtime:
            return Overlay(self.root, self.run, runtime.unit, runtime) if runtime.is_containerd else None
        return Overlay(self.root, self.run, RUNTIME_UNIT, None) if self.is_containerd_down else None

    @functools.cached_property
    def is_containerd_down(self) -> bool:
        """Whether the kubelet has joined, and needs the containerd of a unit that is not running."""
        if not self.kubelet.has_joined or self.kubelet.layout.is_rancher or self.runtime:
            return False
        endpoint = self.kubelet.config.get("containerRuntimeEndpoint") or DEFAULT_ENDPOINT
        is_installed = bool("/run/containerd/" in endpoint and read_service(self.root, RUNTIME_UNIT))
        return is_installed and self.systemd.show(RUNTIME_UNIT, "SubState") != "running"
