"""Name those of Kubespray's variables for versions that differ from what the node has installed."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, Callable, Iterator, Mapping

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..kubelet.view import Kubelet
from ..runtime import dumped, handlers
from ..runtime.settings import Runtime
from .unapplied import lacks

OF_THE_KUBELET = "kube_version"
OF_THE_RUNTIME = OF_CONTAINERD, OF_RUNC = ("containerd_version", "runc_version")
NAMES = (OF_THE_KUBELET, *OF_THE_RUNTIME)
ADVICE = "Run Kubespray's upgrade-cluster.yml, or correct the inventory."


def warnings(values: Mapping[str, Any], kubelet: Kubelet, run: Runner, containerd: Runtime | None) -> Iterator[str]:
    """Ask each program whose variable is in `values`. One that does not tell its version is passed over."""
    askers: dict[str, Callable[[], str]] = {OF_THE_KUBELET: lambda: kubelet.version}
    if containerd:
        askers[OF_CONTAINERD] = lambda: run(containerd.program, "--version")
        runc = dumped.text_at(containerd.values, *handlers.table_of(containerd.values, "runc"), "options", "BinaryName")
        if os.path.isabs(runc):
            askers[OF_RUNC] = lambda: run(kubelet.root.path(runc), "--version")
    for name in (name for name in askers if name in values):
        with contextlib.suppress(ProvisionError, OSError):
            installed = number_in(askers[name]())
            if installed and installed != values[name]:
                yield lacks(name, f"It has {installed}. {ADVICE}")


def number_in(text: str) -> str:
    """Return the first version in a text, such as 1.34.3 for v1.34.3+build, or an empty text."""
    found = re.search(r"\d+\.\d+\.\d+", text)
    return found[0] if found else ""
