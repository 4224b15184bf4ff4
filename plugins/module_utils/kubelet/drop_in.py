"""The two files that carry our settings to the kubelet. The installer's own files are never edited."""

from __future__ import annotations

import os
import re
import shlex
from typing import NamedTuple

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.root import CONFIG_DIR, Root
from ..host.units import HEADER, UNIT_DIR, Service, quote, read_service
from . import config, flags
from .layout import Layout

NAME = "90-kubenode.conf"
# `kubeadm reset` empties /etc/kubernetes and /var/lib/kubelet, and a missing folder stops the kubelet.
OWN_FOLDER = f"{CONFIG_DIR}/kubelet.conf.d"
_OWN_PATH = f"{OWN_FOLDER}/{NAME}"
# The variable of the installer's unit that takes our flag. Kubespray's is one that it expands and never sets.
_CARRIERS = {"kubeadm": "KUBELET_CONFIG_ARGS", "kubespray": "KUBELET_API_SERVER"}
_PULL_PAIR = {"serializeImagePulls", "maxParallelImagePulls"}


class DropIns(NamedTuple):
    path: str
    """Where the config drop-in belongs."""
    files: dict[str, str | None]
    """The text of each file, or None to remove it, in an order that is safe to stop in at any point."""


def unit_drop_in(layout: Layout | None) -> str:
    return f"{UNIT_DIR}/{layout.unit if layout and layout.unit else 'kubelet.service'}.d/{NAME}"


def is_present(root: Root, layout: Layout | None) -> bool:
    return any(map(root.exists, (unit_drop_in(layout), _OWN_PATH, _path(layout.next_flags(root) if layout else {}))))


def plan(root: Root, layout: Layout | None, text: str | None) -> DropIns:
    """Plan for the config drop-in to hold `text`, or with None, for all trace of it to go."""
    unit_path = unit_drop_in(layout)
    installer = root.after({unit_path: None})
    theirs = layout.next_flags(installer) if layout else {}
    path = _path(theirs)
    if text and layout and layout.name == "kubespray":
        text = _without_given(root, theirs, path, text)
    if not (text and layout):
        if path == _OWN_PATH and not theirs.get("config-dir"):
            _refuse_to_orphan(root, unit_path)
        return DropIns(path, {unit_path: None, path: None, _OWN_PATH: None})
    if theirs.get("config-dir"):
        return DropIns(path, {path: text, unit_path: None, **({} if path == _OWN_PATH else {_OWN_PATH: None})})
    service = read_service(installer, layout.unit)
    files: dict[str, str | None] = {path: text, unit_path: service and _unit_text(layout, service)}
    if layout.next_flags(root.after(files)).get("config-dir") != OWN_FOLDER:
        raise ProvisionError(
            f"Another file overrides our drop-in for {layout.unit}, so --config-dir cannot be added to it. "
            "Make a folder, add --config-dir=FOLDER to the kubelet's flags, and run again."
        )
    return DropIns(path, files)


def settings_in(text: str | None, origin: str) -> config.Config:
    found = parse_mapping(text or "", origin)
    return {field: value for field, value in found.items() if field not in ("apiVersion", "kind")}


def with_pull_pair(fields: set[str]) -> set[str]:
    """The default of each pull field depends on the other."""
    return fields | _PULL_PAIR if fields & _PULL_PAIR else fields


def check_not_overridden(future: Root, given: dict[str, str], path: str, settings: config.Config) -> None:
    """Refuse a setting that a flag or a later drop-in would silently beat."""
    merged, paths = config.effective(future, given), config.files(future, given)
    for field, value in config.leaves(settings):
        if config.value_at(merged, field) == value:
            continue
        sources = [later for later in paths if later != path and field[0] in config.read(future, later)]
        sources += [f"the kubelet's flag --{flag}" for flag in given if _begins(field, flags.field_of(flag))]
        raise ProvisionError(
            f"{'.'.join(field)} would have no effect, because {sources[-1]} overrides it. Remove it there."
        )


def hidden_changes(root: Root, layout: Layout) -> list[str]:
    """Warn if Kubespray has written a value since our last run, and our drop-in overrides it."""
    given = layout.next_flags(root) if layout.name == "kubespray" else {}
    main, path = given.get("config", ""), _path(given)
    if not (main and root.exists(main) and root.exists(path)):
        return []
    if os.stat(root.path(main)).st_mtime <= os.stat(root.path(path)).st_mtime:
        return []
    theirs, ours = config.read(root, main), settings_in(root.read(path), path)
    hidden = [
        ".".join(field) for field, value in config.leaves(ours) if config.value_at(theirs, field) not in (value, None)
    ]
    advice = "Run the playbook kubenode.provision.site with Kubespray's inventory."
    return (
        [f"Kubespray has rewritten {main}, but {path} overrides {', '.join(hidden)} in it. {advice}"] if hidden else []
    )


def without_secrets(text: str) -> str:
    pattern = rf"^([\"']?{config.SECRET_FIELD}[\"']?\s*:).*(?:\n[ -].*)*"
    return re.sub(pattern, rf"\1 {config.HIDDEN}", text, flags=re.MULTILINE)


def _path(given: dict[str, str]) -> str:
    return os.path.normpath(os.path.join("/", given.get("config-dir") or OWN_FOLDER, NAME))


def _begins(path: tuple[str, ...], beginning: tuple[str, ...]) -> bool:
    return bool(beginning) and path[: len(beginning)] == beginning


def _unit_text(layout: Layout, service: Service) -> str:
    flag, carrier = f"--config-dir={shlex.quote(OWN_FOLDER)}", _CARRIERS.get(layout.name)
    if carrier:
        arguments = f"{service.environment.get(carrier, '')} {flag}".strip()
        lines = f"Environment={quote(f'{carrier}={arguments}')}"
    else:
        lines = f"ExecStart=\nExecStart={service.start} {flag}"
    comment = f"# The installer's {carrier or 'ExecStart'}, plus the folder that holds our config drop-in."
    return f"{HEADER}\n{comment}\n[Service]\n{lines}\n"


def _without_given(root: Root, theirs: dict[str, str], path: str, text: str) -> str | None:
    """Kubespray reads the same variables. What it has written already needs no copy that could go stale."""
    given = config.with_defaults(config.effective(root.after({path: None}), theirs))
    ours = settings_in(text, "The drop-in")
    needed = with_pull_pair({field for field in ours if config.merge(given, {field: ours[field]}) != given})
    lines = [line for line in text.splitlines(keepends=True) if line.partition(":")[0] not in set(ours) - needed]
    return "".join(lines) if needed else None


def _refuse_to_orphan(root: Root, unit_path: str) -> None:
    others = [name for name in root.names(OWN_FOLDER) if name != NAME and name.endswith(".conf")]
    if others and root.exists(unit_path):
        raise ProvisionError(
            f"{OWN_FOLDER} also holds {', '.join(others)}, which the kubelet would stop reading. "
            f"Remove that, or add --config-dir={OWN_FOLDER} to the kubelet's own flags."
        )
