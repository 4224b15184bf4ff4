"""The files in group_vars and host_vars that Ansible passes over."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ansible.errors import AnsibleError

from . import origins


class Unread(NamedTuple):
    path: str
    why: str
    variables: Mapping[str, Any]


def folders(task_vars: Mapping[str, Any]) -> list[Path]:
    """Return the folders in which Ansible looks for group_vars and host_vars."""
    sources = [Path(str(source)) for source in task_vars.get("ansible_inventory_sources", ())]
    beside = [source if source.is_dir() else source.parent for source in sources if source.exists()]
    return list(dict.fromkeys([*beside, Path(str(task_vars["playbook_dir"]))]))


def find(task_vars: Mapping[str, Any], loader: Any) -> Iterator[Unread]:
    groups = task_vars["groups"]
    for folder in folders(task_vars):
        for kind, names in (("group", set(groups)), ("host", set(groups["all"]))):
            for entry, why in _unread_in(folder / f"{kind}_vars", kind, names, loader):
                files = loader.find_vars_files(str(entry.parent), entry.name) if entry.is_dir() else [entry]
                for path in map(str, files):
                    # A file that cannot be read, as for want of its vault's password, shows no setting.
                    with contextlib.suppress(AnsibleError):
                        found = origins.load_variables(loader, path)
                        if isinstance(found, Mapping):
                            yield Unread(path, why, found)


def _unread_in(folder: Path, kind: str, names: Collection[str], loader: Any) -> Iterator[tuple[Path, str]]:
    entries = {entry.name: entry for entry in folder.iterdir()} if folder.is_dir() else {}
    for name, entry in sorted(entries.items()):
        if name.startswith(".") or name in names or _is_backup(name, entries):
            continue
        read = loader.find_vars_files(str(folder), entry.stem) if entry.stem in names else None
        if read is None:
            yield entry, f"matches no {kind} of the inventory"
        elif str(entry) not in map(str, read):
            yield (
                entry,
                "Ansible passes over, for its ending or for another file or folder of that name",
            )


def _is_backup(name: str, others: Collection[str]) -> bool:
    """Return whether a name is that of another file with something after it, as in all.yml.bak."""
    beginnings = (name[:length] for length in range(len(name)) if name[:length].endswith((".yml", ".yaml", ".json")))
    return name.endswith(("~", ".bak", ".orig")) or any(each in others for each in beginnings)
