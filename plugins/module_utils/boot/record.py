"""What a node notes before a reboot of ours, for the run that goes on after it."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..engine.changes import Change
from ..engine.history import Origin
from ..host import proc
from ..host.root import STATE_DIR, Root
from ..host.store import Store

FOLDER = f"{STATE_DIR}/reboot"
STORE = Store("reboot.json", format=1, mode=0o600)
CONFIRMED = f"{FOLDER}/confirmed"
"""The transaction that proves a trial boot writes this file, so the two are kept or undone together."""


class RebootRecord(NamedTuple):
    boot: str
    """The id of the boot before."""
    time: float
    changes: Sequence[Change]
    worked: Sequence[str]
    """The checks of the proof that passed before."""
    node: Mapping[str, Any]
    """The Node's conditions and what was allocatable."""
    mark: str = ""
    """The word that only the trial boot has on its command line. A plain reboot has none."""
    arguments: Mapping[str, Sequence[str]] = {}
    """What each part wants of the trial."""
    had_containerd_settings: bool = False
    """Whether containerd ran on our config. Release 0.3.0 did not note it."""
    origin: Origin = Origin()
    removed: Sequence[str] = ()
    """The arguments of others that the trial is without."""
    kernel: str = ""
    """The new kernel that it tries, if any."""
    is_only_kernel: bool = False

    @property
    def tries_arguments(self) -> bool:
        return bool(self.mark) and not self.is_only_kernel


def load(root: Root) -> RebootRecord | None:
    return STORE.load(root.path(FOLDER), from_json)


def from_json(stored: Any) -> RebootRecord:
    return RebootRecord(
        boot=stored["boot"],
        time=stored["time"],
        changes=[Change(what, before, after, why) for what, before, after, why in stored["changes"]],
        worked=stored["worked"],
        node=stored["node"],
        mark=stored["mark"],
        arguments=stored["arguments"],
        had_containerd_settings=stored.get("had_containerd_settings", False),
        origin=Origin(stored.get("run", ""), stored.get("takes_back", "")),
        removed=stored.get("removed", ()),
        kernel=stored.get("kernel", ""),
        is_only_kernel=stored.get("is_only_kernel", False),
    )


def save(root: Root, record: RebootRecord) -> None:
    STORE.save(root.path(FOLDER), to_json(record))


def to_json(record: RebootRecord) -> dict[str, Any]:
    return {
        "boot": record.boot,
        "time": record.time,
        "changes": [[each.what, each.before, each.after, each.why] for each in record.changes],
        "worked": record.worked,
        "node": record.node,
        "mark": record.mark,
        "arguments": record.arguments,
        "had_containerd_settings": record.had_containerd_settings,
        "run": record.origin.run_id,
        "takes_back": record.origin.takes_back,
        "removed": record.removed,
        "kernel": record.kernel,
        "is_only_kernel": record.is_only_kernel,
    }


def of_this_boot(root: Root) -> RebootRecord | None:
    """Return the record if the node is in the boot that it was made for, and that has yet to be proven."""
    record = load(root)
    if not record or record.boot == proc.boot_id(root) or root.exists(CONFIRMED):
        return None
    return record if not record.mark or record.mark in proc.kernel_arguments(root) else None
