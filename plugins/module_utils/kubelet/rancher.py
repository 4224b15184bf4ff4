"""k3s and RKE2, which make up the kubelet's command line from their own settings."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, NamedTuple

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
_SHORT = {"-c": "--config", "-d": "--data-dir", "-l": "--log"}
_KEYS = ("data-dir", "kubelet-arg", "log")
# A config file or folder that the user names is copied into their own folder at each start.
_COPIED = ("config", "config-dir")
# RKE2 keeps these for itself, and writes its kubelet's log as they say.
_LOG_FLAGS = re.compile(
    r"add-dir-header|alsologtostderr|alsologtostderrthreshold|legacy-stderr-threshold-behavior|logtostderr|one-output"
    r"|log-(backtrace-at|dir|file|file-max-size)|skip-(log-)?headers|stderrthreshold"
)


class _Sources(NamedTuple):
    """Where the settings come from. Later ones win."""

    data_dir: str
    config: str
    config_files: list[str]
    environment_files: list[str]
    options: dict[str, list[str]]


def kubelet_flags(root: Root, name: str, unit: str) -> list[str]:
    settings = _settings(root, name, unit)
    agent = _agent_folder(name, settings)
    own = [f"--config-dir={agent}/etc/kubelet.conf.d", f"--kubeconfig={agent}/kubelet.kubeconfig"]
    # RKE2's further flags show on its kubelet's process. Those of k3s show nowhere.
    own += ["--read-only-port=0"] if name == "k3s" else []
    passed = [
        f"--{flag}={value}"
        for flag, value in _kubelet_arguments(settings)
        if flag not in _COPIED and not (name == "rke2" and _LOG_FLAGS.fullmatch(flag))
    ]
    return own + passed


def log_file(root: Root, name: str, unit: str) -> str | None:
    """Return where the kubelet's log goes in place of the journal."""
    settings = _settings(root, name, unit)
    if name == "k3s":
        return next(reversed(settings["log"]), None)
    return dict(_kubelet_arguments(settings)).get("log-file") or f"{_agent_folder(name, settings)}/logs/kubelet.log"


def kubelet_program(root: Root, name: str, unit: str) -> str | None:
    """Return the path of RKE2's kubelet, or None for k3s, whose kubelet is part of its own process."""
    return (
        f"{os.path.dirname(_agent_folder(name, _settings(root, name, unit)))}/bin/kubelet" if name == "rke2" else None
    )


def check_settings(root: Root, name: str, unit: str, started: float | None) -> None:
    """Refuse to restart k3s or RKE2 if its settings are damaged, or were edited after it started.

    A restart reads the settings anew, and so does the one that undoes it. `started` is the service's start.
    """
    sources = _sources(root, name, unit)
    for path in filter(root.exists, sources.config_files):
        try:
            parse_mapping(root.read(path), path)
        except ProvisionError as error:
            raise ProvisionError(f"{name} would not start again. {error}") from None
    if started is None:
        return
    settings = _settings(root, name, unit)
    copied = [value for flag, value in _kubelet_arguments(settings) if flag in _COPIED]
    copied += [f"{folder}/{file}" for folder in copied for file in root.names(folder)]
    paths = [*sources.config_files, f"{sources.config}.d", *sources.environment_files, *copied]
    edited = [path for path in paths if root.exists(path) and os.stat(root.path(path)).st_mtime > started]
    if edited:
        raise ProvisionError(
            f"{', '.join(edited)} changed after {name} started. A restart would apply that too, and we could not "
            f"undo it. Run `systemctl restart {unit}`, and run again."
        )


def is_generated(path: str) -> bool:
    """Return whether k3s or RKE2 writes this file anew at each start, just before the kubelet reads it."""
    return bool(
        re.search(r"/agent/etc/kubelet\.conf\.d(/00-\w+-defaults\.conf|/10-cli-config\.conf|/20-cli-.*)?$", path)
    )


def _agent_folder(name: str, settings: dict[str, list[str]]) -> str:
    return os.path.join("/", (settings["data-dir"] or [f"/var/lib/rancher/{name}"])[-1], "agent")


def _kubelet_arguments(settings: dict[str, list[str]]) -> list[tuple[str, str]]:
    """Return each `kubelet-arg` as a flag and its value.

    `key+=value` comes after the key's other values, and `key-=value` before them.
    """
    arguments: list[tuple[str, str]] = []
    for argument in settings["kubelet-arg"]:
        key, joined, value = argument.lstrip("-").partition("=")
        place = 0 if key.endswith("-") else len(arguments)
        arguments.insert(place, (key.rstrip("+-").replace("_", "-"), value if joined else "true"))
    return arguments


def _sources(root: Root, name: str, unit: str) -> _Sources:
    service = read_service(root, unit)
    words = service.command() if service else []
    environment = service.environment if service else {}
    options: dict[str, list[str]] = {}
    for word, following in zip(words, [*words[1:], ""]):
        flag, joined, value = word.partition("=")
        options.setdefault(_SHORT.get(flag, flag)[2:], []).append(value if joined else following)
    named = environment.get(f"{name.upper()}_CONFIG_FILE") or next(iter(options.get("config", [])), "")
    main = named or f"/etc/rancher/{name}/config.yaml"
    others = [f"{main}.d/{file}" for file in root.names(f"{main}.d") if file.lower().endswith((".yaml", ".yml"))]
    data_dir = environment.get(f"{name.upper()}_DATA_DIR", "")
    return _Sources(data_dir, main, [main, *others], service.environment_files if service else [], options)


def _settings(root: Root, name: str, unit: str) -> dict[str, list[str]]:
    sources = _sources(root, name, unit)
    settings = {"data-dir": _listed(sources.data_dir)}
    for path in sources.config_files:
        # One that only root may read, or that is damaged, must not hide the running kubelet.
        with contextlib.suppress(OSError, ProvisionError):
            for key, value in parse_mapping(root.read(path), path).items():
                settings[key.rstrip("+")] = (settings.get(key[:-1], []) if key.endswith("+") else []) + _listed(value)
    return {key: settings.get(key, []) + sources.options.get(key, []) for key in _KEYS}


def _listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
