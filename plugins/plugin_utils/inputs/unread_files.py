"""The files in group_vars and host_vars that Ansible passes over."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ansible.errors import AnsibleError

from ..ansible_private import origins

ENDINGS = ("", ".yml", ".yaml", ".json")
"""Those of the files that Ansible reads."""
_OF_ALL_NODES = ("all", "k8s_cluster")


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
                yield from (Unread(path, why, _variables_in(path, loader)) for path in map(str, files))


def of_all_nodes(task_vars: Mapping[str, Any], loader: Any) -> dict[str, Any]:
    """Return the variables in the files of the groups that every node is in."""
    places = [str(folder / "group_vars") for folder in folders(task_vars)]
    paths = [path for group in _OF_ALL_NODES for place in places for path in loader.find_vars_files(place, group)]
    return {name: value for path in paths for name, value in _variables_in(str(path), loader).items()}


def _variables_in(path: str, loader: Any) -> Mapping[str, Any]:
    """Return a file's variables. One that cannot be read, as for want of its vault's password, has none."""
    with contextlib.suppress(AnsibleError):
        found = origins.load_variables(loader, path)
        if isinstance(found, Mapping):
            return found
    return {}


def _unread_in(folder: Path, kind: str, names: Collection[str], loader: Any) -> Iterator[tuple[Path, str]]:
    for entry in _without_backups(folder):
        if entry.name in names:
            misnamed = (each for each in _without_backups(entry) if each.is_file() and each.suffix not in ENDINGS)
            yield from ((each, "Ansible passes over for its ending") for each in misnamed)
        elif entry.stem not in names:
            yield entry, f"matches no {kind} of the inventory"
        elif str(entry) not in map(str, loader.find_vars_files(str(folder), entry.stem)):
            yield entry, "Ansible passes over, for its ending or for another file or folder of that name"


def _without_backups(folder: Path) -> list[Path]:
    entries = {entry.name: entry for entry in folder.iterdir()} if folder.is_dir() else {}
    return [entries[name] for name in sorted(entries) if not (name.startswith(".") or _is_backup(name, entries))]


def _is_backup(name: str, others: Collection[str]) -> bool:
    """Return whether a name is that of another file with something after it, as in all.yml.bak."""
    beginnings = (name[:length] for length in range(len(name)) if name[:length].endswith(ENDINGS[1:]))
    return name.endswith(("~", ".bak", ".orig", ".old", ".disabled", ".example", ".sample")) or any(
        each in others for each in beginnings
    )
