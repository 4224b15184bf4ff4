"""Sections 4.1 and 4.3 of the CIS benchmark, on the files that the running kubelet and kube-proxy name."""

from __future__ import annotations

import contextlib
import os
import stat
from typing import NamedTuple

from ..host import proc, units
from ..host.documents import parse_mapping
from ..host.root import Root
from ..kubelet import config, flags
from ..kubelet.layout import Layout
from ..kubelet.setup import Setup
from .findings import Finding, cis_failure

_LOOPBACK = ("127.", "localhost", "[::1]", "::1")


class Files(NamedTuple):
    """The benchmark has two checks for each kind of file."""

    mode_check: str
    owner_check: str
    paths: list[str]
    loosest_mode: int = 0o600


def verdicts(root: Root, layout: Layout, running: Setup) -> dict[str, Finding | None]:
    """Map the number of each CIS check to its finding, or to None for a pass.

    A check with no file to look at is left out.
    """
    given = running.flags
    authority = config.value_at(running.config, ("authentication", "x509", "clientCAFile"))
    proxy = _proxy_settings(root)
    kinds = [
        Files("4.1.1", "4.1.2", units.files_of(root, layout.unit)),
        Files("4.1.3", "4.1.4", [proxy.get("kubeconfig", "")]),
        Files("4.1.5", "4.1.6", [given.get("kubeconfig", "")]),
        Files("4.1.7", "4.1.8", [str(authority or "")], 0o644),
        Files("4.1.9", "4.1.10", config.files(root, given)),
    ]
    found: dict[str, Finding | None] = {}
    for kind in kinds:
        files = {path: os.stat(root.path(path)) for path in kind.paths if path and root.exists(path)}
        if files:
            found[kind.mode_check] = _too_open(files, kind.loosest_mode)
            found[kind.owner_check] = _not_roots(files)
    if proxy:
        found["4.3.1"] = _open_metrics(proxy["metrics"])
    return found


def _too_open(files: dict[str, os.stat_result], loosest: int) -> Finding | None:
    paths = " ".join(path for path, found in files.items() if stat.S_IMODE(found.st_mode) & ~loosest)
    if not paths:
        return None
    problem = f"The mode of `{paths}` allows more than {loosest:o}."
    return cis_failure(problem, f"Run `chmod {loosest:o} {paths}`.", "a reader that is not root")


def _not_roots(files: dict[str, os.stat_result]) -> Finding | None:
    paths = " ".join(path for path, found in files.items() if found.st_uid or found.st_gid)
    if not paths:
        return None
    problem = f"The owner or group of `{paths}` is not root."
    return cis_failure(problem, f"Run `chown root:root {paths}`.", "a reader that is not root")


def _open_metrics(address: str) -> Finding | None:
    if address.startswith(_LOOPBACK):
        return None
    return cis_failure(
        f"kube-proxy serves its metrics at `{address}`, without credentials.",
        "Set `metricsBindAddress: 127.0.0.1:10249` in kube-proxy's own config.",
        "a Prometheus that scrapes it from another node",
    )


def _proxy_settings(root: Root) -> dict[str, str]:
    """Return kube-proxy's kubeconfig and metrics address, or an empty mapping if no kube-proxy runs.

    A kubeconfig that is only in its pod, from a ConfigMap, is no file of the node.
    """
    for pid in proc.processes_named(root, "kube-proxy"):
        with contextlib.suppress(OSError):
            given = flags.parse(root.read(f"/proc/{pid}/cmdline").rstrip("\0").split("\0"))
            kubeconfig: object = given.get("kubeconfig")
            metrics: object = given.get("metrics-bind-address")
            if given.get("config"):
                settings = parse_mapping(root.read(f"/proc/{pid}/root/{given['config']}"), given["config"])
                kubeconfig = config.value_at(settings, ("clientConnection", "kubeconfig"))
                metrics = settings.get("metricsBindAddress")
            return {"kubeconfig": str(kubeconfig or ""), "metrics": str(metrics or "127.0.0.1")}
    return {}
