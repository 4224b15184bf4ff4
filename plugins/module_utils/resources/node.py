"""The node as it is now, and the options of a run. Every plan is made from these."""

from __future__ import annotations

import functools
from typing import Mapping, NamedTuple

from ..host.commands import Runner
from ..host.root import Root
from ..host.systemd import Systemd
from ..kubelet.view import Kubelet
from ..runtime.overlay import Overlay
from ..runtime.settings import Runtime


class Options(NamedTuple):
    """The variables of these names, which hold for every part."""

    layout: str
    verify_timeout: float
    verify_kubeconfig: str | None
    allow_pod_loss: bool
    verify_pod: bool
    drain: str
    drain_timeout: float
    give_way_revision: str
    """No variable: the revision of the controller's program for the kubelet's start."""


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
        self.systemd = Systemd(run)
        self.kubelet = Kubelet(root, run, options.layout)

    @property
    def runtime(self) -> Runtime | None:
        return self.kubelet.runtime(self.kubelet.config)

    @functools.cached_property
    def containerd(self) -> Overlay | None:
        """containerd's settings, with and without ours. It is None unless containerd runs."""
        runtime = self.runtime
        return Overlay(self.root, self.run, runtime) if runtime and runtime.is_containerd else None
