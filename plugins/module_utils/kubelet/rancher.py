"""k3s and RKE2, which make up the kubelet's command line from their own settings."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.units import read_service

UNITS = {"k3s": ("k3s.service", "k3s-agent.service"), "rke2": ("rke2-server.service", "rke2-agent.service")}
# What they put in their own drop-in, as far as we reason about it.
DEFAULTS = """\
failSwapOn: false
serializeImagePulls: false
evictionHard: {imagefs.available: 5%, nodefs.available: 5%}
"""
_SHORT = {"-c": "--config", "-d": "--data-dir"}


def kubelet_flags(root: Root, name: str, unit: str) -> list[str]:
    settings = _settings(root, name, unit)
    agent = os.path.join("/", (settings.get("data-dir") or [f"/var/lib/rancher/{name}"])[-1], "agent")
    extra = [f"--{argument.lstrip('-')}" for argument in settings.get("kubelet-arg", [])]
    # A config file or folder that the user names is copied into their own folder at each start.
    kept = [flag for flag in extra if flag.partition("=")[0] not in ("--config", "--config-dir")]
    return [f"--config-dir={agent}/etc/kubelet.conf.d", f"--kubeconfig={agent}/kubelet.kubeconfig", *kept]


def is_generated(path: str) -> bool:
    """Return whether they write this anew at each start, just before the kubelet reads it."""
    return bool(
        re.search(r"/agent/etc/kubelet\.conf\.d(/00-\w+-defaults\.conf|/10-cli-config\.conf|/20-cli-.*)?$", path)
    )


def _settings(root: Root, name: str, unit: str) -> dict[str, list[str]]:
    service = read_service(root, unit)
    words, environment = (service.command(), service.environment) if service else ([], {})
    given: dict[str, list[str]] = {}
    for word, following in zip(words, [*words[1:], ""]):
        flag, joined, value = word.partition("=")
        if _SHORT.get(flag, flag) in ("--config", "--data-dir", "--kubelet-arg"):
            given.setdefault(_SHORT.get(flag, flag)[2:], []).append(value if joined else following)
    main = [
        environment.get(f"{name.upper()}_CONFIG_FILE", f"/etc/rancher/{name}/config.yaml"),
        *given.get("config", []),
    ][-1]
    others = [f"{main}.d/{file}" for file in root.names(f"{main}.d") if file.endswith((".yaml", ".yml"))]
    settings = {"data-dir": _listed(environment.get(f"{name.upper()}_DATA_DIR"))}
    for path in [main, *others]:
        # One that only root may read, or that is damaged, must not hide the running kubelet.
        with contextlib.suppress(OSError, ProvisionError):
            for key, value in parse_mapping(root.read(path), path).items():
                settings[key.rstrip("+")] = (settings.get(key[:-1], []) if key.endswith("+") else []) + _listed(value)
    return {key: settings.get(key, []) + given.get(key, []) for key in ("data-dir", "kubelet-arg")}


def _listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
