"""The two files that carry our settings to the kubelet. The installer's own files are never edited."""

from __future__ import annotations

import os
import re
import shlex
from typing import NamedTuple

from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.root import CONFIG_DIR, Root
from ..host.units import UNIT_DIR, quote, read_service
from . import config, flags, layout

NAME = "90-kubenode.conf"
# `kubeadm reset` empties /etc/kubernetes and /var/lib/kubelet, and a missing folder stops the kubelet.
OWN_FOLDER = f"{CONFIG_DIR}/kubelet.conf.d"
UNIT_DROP_IN = f"{UNIT_DIR}/{layout.UNIT}.d/{NAME}"
_CARRIER = "KUBELET_CONFIG_ARGS"
_UNIT_TEXT = """\
# Managed by kubenode.provision, which overwrites any edit.
# The installer's {variable}, plus the folder that holds our config drop-in.
[Service]
Environment={assignment}
"""


class DropIns(NamedTuple):
    path: str
    """Where the config drop-in belongs."""
    files: dict[str, str | None]
    """The text of each file, or None to remove it, in an order that is safe to stop in at any point."""


def next_flags(root: Root) -> dict[str, str]:
    return flags.parse(layout.command(root, None))


def is_present(root: Root) -> bool:
    folder = next_flags(root).get("config-dir") or OWN_FOLDER
    return any(map(root.exists, (UNIT_DROP_IN, f"{OWN_FOLDER}/{NAME}", os.path.join("/", folder, NAME))))


def plan(root: Root, text: str | None) -> DropIns:
    """Plan for the config drop-in to hold `text`, or with None, for all trace of it to go."""
    installer = root.after({UNIT_DROP_IN: None})
    their_folder = next_flags(installer).get("config-dir")
    folder = os.path.normpath(os.path.join("/", their_folder or OWN_FOLDER))
    path, own_path = f"{folder}/{NAME}", f"{OWN_FOLDER}/{NAME}"
    if text is None:
        if path == own_path:
            _refuse_to_orphan(root)
        return DropIns(path, {UNIT_DROP_IN: None, path: None, own_path: None})
    if their_folder:
        return DropIns(path, {path: text, UNIT_DROP_IN: None, **({} if path == own_path else {own_path: None})})
    service = read_service(installer, layout.UNIT)
    arguments = f"{service.environment.get(_CARRIER, '') if service else ''} --config-dir={shlex.quote(folder)}"
    unit_text = _UNIT_TEXT.format(variable=_CARRIER, assignment=quote(f"{_CARRIER}={arguments.strip()}"))
    files: dict[str, str | None] = {path: text, UNIT_DROP_IN: unit_text}
    if next_flags(root.after(files)).get("config-dir") != folder:
        raise ProvisionError(
            f"{layout.UNIT} does not take ${_CARRIER} from a drop-in, so --config-dir cannot be added to it. "
            "Make a folder, add --config-dir=FOLDER to the kubelet's flags, and run again."
        )
    return DropIns(path, files)


def settings_in(text: str | None, origin: str) -> config.Config:
    return {
        field: value
        for field, value in parse_mapping(text or "", origin).items()
        if field not in ("apiVersion", "kind")
    }


def check_not_overridden(future: Root, path: str, settings: config.Config) -> None:
    """Refuse a setting that a flag or a later drop-in would silently beat."""
    given = next_flags(future)
    paths = config.files(future, given)
    rivals = [(later, config.read(future, later)) for later in paths[paths.index(path) + 1 :]]
    from_flags = flags.config_fields(given)
    for field, value in settings.items():
        flag = flags.namesake(given, field)
        by_flag = [(f"the kubelet's flag --{flag}", {field: from_flags.get(field, given[flag])})] if flag else []
        for source, fields in rivals + by_flag:
            ours = config.merge({field: fields.get(field)}, {field: value})
            if field in fields and config.merge(ours, {field: fields[field]}) != ours:
                raise ProvisionError(f"{field} would have no effect, because {source} overrides it. Remove it there.")


def without_secrets(text: str) -> str:
    pattern = rf"^([\"']?{config.SECRET_FIELD}[\"']?\s*:).*(?:\n[ -].*)*"
    return re.sub(pattern, rf"\1 {config.HIDDEN}", text, flags=re.MULTILINE)


def _refuse_to_orphan(root: Root) -> None:
    others = [name for name in root.names(OWN_FOLDER) if name != NAME and name.endswith(".conf")]
    if others and root.exists(UNIT_DROP_IN):
        raise ProvisionError(
            f"{OWN_FOLDER} also holds {', '.join(others)}, which the kubelet would stop reading. "
            f"Remove that, or add --config-dir={OWN_FOLDER} to the kubelet's own flags."
        )
