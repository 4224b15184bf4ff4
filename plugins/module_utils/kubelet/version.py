"""The version of the installed kubelet."""

from __future__ import annotations

import contextlib
import os
import re

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.store import Store
from .layout import Layout

STORE = Store("kubenode-kubelet-version.json", format=1)


def of(root: Root, run: Runner, found: Layout) -> str:
    """Ask the kubelet's program, and return a text such as 1.34.3."""
    binary = _program(root, found)
    # The unit of an unknown layout may start anything.
    if found.name == "unknown" and not found.process:
        raise ProvisionError(f"{found.unit} starts {binary}, which is no kubelet, so the version is unknown.")
    printed = run(root.path(binary), "--version")
    match = re.search(r"\bv(\d+\.\d+\.\d+\S*)", printed)
    if not match:
        raise ProvisionError(f"`{binary} --version` printed no version: {printed.strip()[:100]!r}.")
    return match[1]


def of_running(root: Root, run: Runner, found: Layout, may_note: bool) -> str:
    """Return the kubelet's version, from a note if this very process and program have been asked before.

    A kubelet is slow to answer.
    """
    if not (found.process and root.run):
        return of(root, run, found)
    try:
        program = os.stat(root.path(_program(root, found)))
    except OSError:
        return of(root, run, found)
    key = f"{found.process.identity(root)}/{program.st_ino}/{program.st_ctime_ns}"
    noted = STORE.load(root.path("/run"), lambda stored: str(stored["versions"][key]))
    version = noted or of(root, run, found)
    if may_note and not noted:
        with contextlib.suppress(OSError):
            STORE.save(root.path("/run"), {"versions": {key: version}}, durable=False)
    return version


def _program(root: Root, found: Layout) -> str:
    return (found.process.command if found.process and not found.is_rancher else found.command(root))[0]


def release(version: str) -> tuple[int, ...]:
    """Return the major and the minor number of a version such as 1.34.3."""
    return tuple(map(int, version.split(".")[:2]))
