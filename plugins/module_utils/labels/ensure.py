"""Write label files, and wait for the Node to show them."""

from __future__ import annotations

import time
from typing import NamedTuple

from ..api.node import NodeApi
from ..api.prefix import full_name
from ..host import proc
from ..host.errors import ChangeError, ProvisionError
from ..host.files import FileChange
from ..host.root import Root
from ..kubelet import layout
from . import file_format, managed, options, withdrawal
from .collector import collect


class Wait(NamedTuple):
    timeout: float
    kubeconfig: str | None


def ensure_files(
    root: Root, folder: str, files: list[managed.LabelFile], purge: bool, wait: Wait | None, dry_run: bool
) -> dict[str, object]:
    boot = proc.boot_id(root)
    planned = managed.plan(folder, files, purge, time.time(), boot)
    changes = [change for change in planned if change.changed]
    result: dict[str, object] = {
        "changed": bool(changes),
        "diff": [change.diff() for change in changes],
        "changes": [f"{change.path}: {'removed' if change.after is None else 'written'}" for change in changes],
    }
    if dry_run:
        return result
    credentials = layout.kubeconfig(root, wait.kubeconfig) if wait and planned else None
    try:
        # Labels are added before any is dropped, so one that moves to another file is never missing.
        for change in sorted(changes, key=lambda change: bool(_dropped(change))):
            change.apply()
            if _dropped(change):
                withdrawal.announce(change.path)
    except OSError as error:
        raise ChangeError(
            f"Cannot write in {folder}: {error.strerror}. Each file holds its old or its new labels."
        ) from None
    if wait and credentials:
        try:
            wanted, gone = _expected(root, folder, planned, boot)
            _wait_for_node(NodeApi(credentials), wanted, gone, wait.timeout)
        except ProvisionError as error:
            raise ChangeError(f"{error} The label files were written.") from None
    return result


def _expected(root: Root, folder: str, planned: list[FileChange], boot: str) -> tuple[dict[str, str], set[str]]:
    """Return the labels that must appear, and those that must go because nothing else gives them."""
    report = collect(root, options.installed(root), features_dir=folder)
    wanted: dict[str, str] = {}
    for change in planned:
        for name, value in _labels(change.after, boot).items():
            winner = report.labels.get(name)
            if winner and winner.value != value:
                raise ProvisionError(
                    f"{name}={value} in {change.path} will not reach the Node, because "
                    f"{winner.origin} overrides it with {winner.value}. Remove it from one of them."
                )
            wanted[name] = value
    return wanted, {name for change in planned for name in _dropped(change)} - set(report.labels)


def _labels(content: bytes | None, boot: str) -> dict[str, str]:
    entries = file_format.parse(content or b"").entries
    return {full_name(entry.name): entry.value for entry in entries if entry.is_current(time.time(), boot)}


def _dropped(change: FileChange) -> set[str]:
    before, after = (
        {full_name(entry.name) for entry in file_format.parse(content or b"").entries}
        for content in (change.before, change.after)
    )
    return before - after


def _wait_for_node(api: NodeApi, wanted: dict[str, str], gone: set[str], timeout: float) -> None:
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        try:
            node = api.metadata()
            missing = [f"{name}={value}" for name, value in wanted.items() if node.labels.get(name) != value]
            faults = [f"It lacks {', '.join(missing)}."] if missing else []
            left = sorted(gone & (node.ours | node.masters))
            faults += [f"It still has {', '.join(left)}."] if left else []
        except ProvisionError as error:
            faults = [str(error)]
        if not faults:
            return
        if time.monotonic() > deadline:
            raise ProvisionError(
                f"After {timeout:g} s the Node {api.name} does not match the files. "
                f"{' '.join(faults)} Check that the worker runs, and see `kubenode-nfd-worker status`."
            )
        time.sleep(pause)
        pause = min(pause * 2, 1)
