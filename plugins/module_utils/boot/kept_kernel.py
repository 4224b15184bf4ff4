"""The note that we keep a kernel the boot loader's default, in the place of the one that the distribution chooses."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..host.root import STATE_DIR, Root
from ..host.store import Store

STORE = Store("kept-kernel.json", format=1, mode=0o600)
FILE = f"{STATE_DIR}/{STORE.name}"


class Kept(NamedTuple):
    kernel: str
    failed: str = ""
    """The kernel that has had a trial and not passed it. It is noted before the trial, since a panic notes nothing."""
    why: str = ""
    run_id: str = ""
    worked: Sequence[str] = ()
    node: Mapping[str, Any] = {}
    """These three are of that trial: its run, and what the node has to be like again, as in `record.Record`."""


def load(root: Root) -> Kept | None:
    return STORE.load(root.path(STATE_DIR), _parse)


def _parse(stored: Any) -> Kept:
    return Kept(stored["kernel"], stored["failed"], stored["why"], stored["run"], stored["worked"], stored["node"])


def save(root: Root, kept: Kept) -> None:
    stored = {
        "kernel": kept.kernel,
        "failed": kept.failed,
        "why": root.secrets.hide(kept.why),
        "run": kept.run_id,
        "worked": kept.worked,
        "node": kept.node,
    }
    STORE.save(root.path(STATE_DIR), stored)
