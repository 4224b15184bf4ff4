"""The files that carry our settings to the kubelet. The installer's own files are never edited."""

from __future__ import annotations

import json
import os
import re
import shlex
from typing import NamedTuple

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.root import CONFIG_DIR, Root
from ..host.unit_syntax import quote
from ..host.units import HEADER, UNIT_DIR, Service, read_service
from . import config, flags, give_way
from .config import PULL_PAIR
from .layout import Layout

NAME = "90-kubenode.conf"
"""The drop-in with the user's own fields. It comes after those of other parts, and so wins."""
_OURS = re.compile(r"90-kubenode\.conf|80-kubenode-\w+\.conf")
# `kubeadm reset` empties /etc/kubernetes and /var/lib/kubelet, and a missing folder stops the kubelet.
OWN_FOLDER = f"{CONFIG_DIR}/kubelet.conf.d"
# The variable of the installer's unit that takes our flag. Kubespray's is one that it expands and never sets.
_CARRIERS = {"kubeadm": "KUBELET_CONFIG_ARGS", "kubespray": "KUBELET_API_SERVER"}
_HEAD = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


class DropIns(NamedTuple):
    path: str
    """Where the config drop-in belongs."""
    settings: config.Config
    """The fields that it has to hold."""
    files: dict[str, str | None]
    """The text of each file, or None to remove it, in an order that is safe to stop in at any point.

    That of the drop-in with the user's settings is only for planning. The controller renders the one that is written.
    """


def unit_drop_in(layout: Layout | None) -> str:
    return f"{UNIT_DIR}/{layout.unit if layout and layout.unit else 'kubelet.service'}.d/{NAME}"


def all_of_ours(root: Root, layout: Layout | None) -> list[str]:
    """Return each config drop-in of ours that exists, in the order in which the kubelet reads them."""
    return [
        f"{folder}/{name}" for folder in folders(root, layout) for name in root.names(folder) if _OURS.fullmatch(name)
    ]


def folders(root: Root, layout: Layout | None) -> list[str]:
    """Return where a config drop-in of ours may be."""
    return sorted({os.path.dirname(path_for(given)) for given in ({}, layout.next_flags(root) if layout else {})})


def plan(root: Root, layout: Layout | None, settings: config.Config, name: str = NAME) -> DropIns:
    """Plan for the config drop-in to hold `settings`, or with none, for all trace of it to go."""
    unit_path = unit_drop_in(layout)
    installer = root.after({unit_path: None})
    theirs = layout.next_flags(installer) if layout else {}
    path = path_for(theirs, name)
    own_path = path_for({}, name)
    is_kubespray = bool(layout and layout.name == "kubespray" and theirs.get("config"))
    if settings and is_kubespray:
        settings = _without_given(root, theirs, path, settings)
    record = give_way.record_of(path)
    no_records: dict[str, str | None] = dict.fromkeys(filter(root.exists, (record, give_way.record_of(own_path))))
    if not (settings and layout):
        if path == own_path and not theirs.get("config-dir"):
            if any(other != name and _OURS.fullmatch(other) for other in root.names(OWN_FOLDER)):
                return DropIns(path, {}, {path: None, **no_records})
            _refuse_to_orphan(root, unit_path)
        return DropIns(path, {}, {unit_path: None, path: None, own_path: None, **no_records})
    files = dict(no_records)
    if is_kubespray:
        files[record] = give_way.record_text(root, theirs["config"], settings)
    files[path] = _canonical({**_HEAD, **settings})
    if theirs.get("config-dir"):
        files[unit_path] = None
        files.setdefault(own_path, None)
        return DropIns(path, settings, files)
    service = read_service(installer, layout.unit)
    files[unit_path] = _unit_text(layout, service) if service else None
    if layout.next_flags(root.after(files)).get("config-dir") != OWN_FOLDER:
        raise ProvisionError(
            f"Another file overrides our drop-in for {layout.unit}, so --config-dir cannot be added to it. "
            "Make a folder, add --config-dir=FOLDER to the kubelet's flags, and run again."
        )
    return DropIns(path, settings, files)


def holds(text: str | None, settings: config.Config) -> bool:
    """Return whether `text` is a drop-in with just these settings."""
    try:
        return _canonical(parse_mapping(text or "", "The drop-in")) == _canonical({**_HEAD, **settings})
    except ProvisionError:
        return False


def settings_at(root: Root, path: str) -> config.Config:
    """Return a drop-in's fields. One that is missing or damaged has none, and the next change fixes it."""
    try:
        found = config.read(root, path)
    except ProvisionError:
        return {}
    return {field: value for field, value in found.items() if field not in _HEAD}


def with_pull_pair(fields: set[str]) -> set[str]:
    """Add the other pull field to one, since the default of each depends on the other."""
    return fields | PULL_PAIR if fields & PULL_PAIR else fields


def check_not_overridden(future: Root, given: dict[str, str], path: str, settings: config.Config) -> None:
    """Refuse a setting that a flag or a later drop-in would silently beat."""
    merged = config.effective(future, given)
    files = config.files(future, given)
    for field, value in config.leaves(settings):
        if config.value_at(merged, field) == value:
            continue
        sources = [later for later in files if later != path and field[0] in config.read(future, later)]
        sources += [f"the kubelet's flag --{flag}" for flag in given if _begins(field, flags.field_of(flag))]
        raise ProvisionError(
            f"{'.'.join(field)} would have no effect, because {sources[-1]} overrides it. Remove it there."
        )


def path_for(given: dict[str, str], name: str = NAME) -> str:
    return os.path.normpath(os.path.join("/", given.get("config-dir") or OWN_FOLDER, name))


def _begins(path: tuple[str, ...], beginning: tuple[str, ...]) -> bool:
    return bool(beginning) and path[: len(beginning)] == beginning


def _unit_text(layout: Layout, service: Service) -> str:
    flag = f"--config-dir={shlex.quote(OWN_FOLDER)}"
    carrier = _CARRIERS.get(layout.name)
    if carrier:
        arguments = f"{service.environment.get(carrier, '')} {flag}".strip()
        lines = f"Environment={quote(f'{carrier}={arguments}')}"
    else:
        lines = f"ExecStart=\nExecStart={service.start} {flag}"
    comment = f"# The installer's {carrier or 'ExecStart'}, plus the folder that holds our config drop-in."
    return f"{HEADER}\n{comment}\n[Service]\n{lines}\n"


def _without_given(root: Root, theirs: dict[str, str], path: str, ours: config.Config) -> config.Config:
    """Leave out what Kubespray has written from the same variables. A copy of ours could go stale."""
    given = config.with_defaults(config.effective(root.after({path: None}), theirs))
    needed = with_pull_pair({field for field in ours if config.merge(given, {field: ours[field]}) != given})
    return {field: value for field, value in ours.items() if field in needed}


def _canonical(document: config.Config) -> str:
    """Return a text by which to compare configs. Unlike Python's ==, this tells false from 0, as the kubelet does."""
    return json.dumps(document, sort_keys=True)


def _refuse_to_orphan(root: Root, unit_path: str) -> None:
    others = [name for name in root.names(OWN_FOLDER) if not _OURS.fullmatch(name) and name.endswith(".conf")]
    if others and root.exists(unit_path):
        raise ProvisionError(
            f"{OWN_FOLDER} also holds {', '.join(others)}, which the kubelet would stop reading. "
            f"Remove that, or add --config-dir={OWN_FOLDER} to the kubelet's own flags."
        )
