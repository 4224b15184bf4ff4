"""The steps that install, upgrade or reconfigure the worker's service."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from functools import partial
from typing import NamedTuple

from ..host import proc
from ..host.errors import ProvisionError
from ..host.files import FileChange, diff, make_folder, remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..host.units import UNIT_DIR
from ..labels import custom, options
from ..labels.collector import collect
from ..labels.folder import FEATURES_DIR
from ..rules.shapes import within
from ..worker import service, state
from ..worker.feature_publisher import namespace
from .transaction import Plan, Step, enable, nothing, state_diff, write, write_unit

_RELOAD_SECONDS = 90
_OWNERSHIP = "owner {}, mode {:04o}"


class Wanted(NamedTuple):
    archive: bytes
    config: str
    interpreter: str


def plan(root: Root, systemd: Systemd, wanted: Wanted, compare_labels: bool = True) -> Plan:
    chosen = options.from_text(wanted.config, "The worker's config")
    _check(root, chosen)
    installing, restarts = _install(root, systemd, wanted, chosen)
    steps = _folders(root) + installing
    if not (steps and compare_labels):
        return Plan(steps, [], _stock_worker(root, chosen), rolls=restarts)
    lost, gained = label_changes(root, chosen)
    shown = [Step(nothing, nothing, diff("labels on the Node", lines(lost), lines(gained)))] if lost or gained else []
    warnings = (
        [f"The Node loses labels that pods or operators may select: {' '.join(lines(lost).split())}"] if lost else []
    )
    return Plan(
        steps + shown,
        [],
        warnings + _stock_worker(root, chosen),
        {"labels_lost": lost, "labels_gained": gained},
        restarts,
    )


def label_changes(root: Root, chosen: options.Options) -> tuple[dict[str, str], dict[str, str]]:
    """Return what the Node would lose and gain if a worker with these options started now."""
    last, after = state.load(root.path(STATE_DIR)), {}
    if chosen.service.publish != "none":
        past = last.past(root, {**chosen.service.removal_grace, "*": 0})
        report = collect(root, chosen, past)
        after = {name: value for name, value in report.values().items() if name not in last.left_out}
    return dict(sorted(last.values().items() - after.items())), dict(sorted(after.items() - last.values().items()))


def lines(labels: dict[str, str]) -> str:
    return "".join(f"{name}={value}\n" for name, value in sorted(labels.items()))


def files(root: Root, systemd: Systemd, program: bytes | None, config: str | None, unit: str | None) -> list[Step]:
    return [
        *write(FileChange.plan(root.path(service.PROGRAM), program, 0o755)),
        *write(FileChange.plan(root.path(options.CONFIG_FILE), config)),
        *enable(root, service.UNIT, unit is not None),
        *write_unit(systemd, FileChange.plan(root.path(f"{UNIT_DIR}/{service.UNIT}"), unit)),
    ]


def _stock_worker(root: Root, chosen: options.Options) -> list[str]:
    if chosen.service.publish == "none" or not proc.is_running(root, "nfd-worker"):
        return []
    advice = (
        "Both write the same NodeFeature, so keep the stock DaemonSet off this node."
        if chosen.service.publish == "nodefeature"
        else "Its master's labels are left to it. To replace it with no label missing, run the playbook "
        "kubenode.provision.take_over, and only then uninstall it. To keep it, set nfd_worker_state to absent."
    )
    return [f"A stock nfd-worker runs on this node, perhaps from Kubespray's add-on. {advice}"]


def _check(root: Root, chosen: options.Options) -> None:
    if chosen.service.publish == "nodefeature":
        namespace(root, chosen.service.namespace)
    metrics_folder = os.path.dirname(chosen.service.metrics_file)
    if metrics_folder and not os.path.isdir(root.path(metrics_folder)):
        raise ProvisionError(f"nfd_worker_metrics_file is in {metrics_folder}, which is no folder. Make it first.")
    if options.CUSTOM in chosen.label_sources:
        folder = custom.rule_folder(root)
        with within(folder.path):
            folder.read()
        if folder.failed:
            raise ProvisionError(" ".join(f"{folder.path}/{name}: {why}" for name, why in folder.failed.items()))


def _install(root: Root, systemd: Systemd, wanted: Wanted, chosen: options.Options) -> tuple[list[Step], bool]:
    """Return the steps, and whether they start a new worker."""
    program = service.executable(wanted.archive, wanted.interpreter)
    unit, revision = service.unit_text(wanted.interpreter, chosen.service.metrics_file)
    steps = files(root, systemd, program, wanted.config, unit)
    # Ask the process what it runs, not the files: an earlier run may have been cut short before its restart.
    found = systemd.properties(service.UNIT, "MainPID", "StatusText")
    pid = int(found["MainPID"])
    status = service.status(service.digest(program), wanted.config)
    running = found["StatusText"] if pid and _has_variable(root, pid, revision) else ""
    if running == status:
        return steps, False
    if service.digest(program) in running:
        shown = state_diff(service.UNIT, "running", "reloaded")
        forward, back = partial(_reload, systemd, status), partial(systemd.reload_unit, service.UNIT)
        return [Step(nothing, back), *steps, Step(forward, nothing, shown)], False
    restart = partial(_restart, systemd)
    shown = state_diff(service.UNIT, "running" if pid else "stopped", "restarted" if pid else "running")
    return [
        Step(nothing, restart if pid else nothing),
        *steps,
        Step(restart, partial(systemd.stop, service.UNIT), shown),
    ], True


def _restart(systemd: Systemd) -> None:
    began = time.time()
    try:
        systemd.restart(service.UNIT)
    except ProvisionError:
        raise _failure(systemd, "did not start", began) from None


def _reload(systemd: Systemd, status: str) -> None:
    began, deadline = time.time(), time.monotonic() + _RELOAD_SECONDS
    systemd.reload_unit(service.UNIT)
    while systemd.show(service.UNIT, "StatusText") != status:
        if time.monotonic() > deadline:
            raise _failure(systemd, "did not take the new config", began)
        time.sleep(0.1)


def _failure(systemd: Systemd, what: str, since: float) -> ProvisionError:
    said = " | ".join(systemd.journal(service.UNIT, since)[-6:])
    return ProvisionError(f"{service.UNIT} {what}. Its log ends: {said}")


def _folders(root: Root) -> list[Step]:
    """Whoever can write these can attract pods. A stock worker or a producer must still be able to read them."""
    steps = []
    for folder in (os.path.dirname(FEATURES_DIR), FEATURES_DIR, custom.CUSTOM_DIR):
        path = root.path(folder)
        if os.path.isdir(path):
            found = os.stat(path)
            before = (found.st_uid, stat.S_IMODE(found.st_mode))
            after = (os.geteuid(), before[1] & ~0o022 | 0o755)
            if before != after:
                shown = state_diff(folder, _OWNERSHIP.format(*before), _OWNERSHIP.format(*after))
                steps.append(Step(partial(_own, path, *after), partial(_own, path, *before), shown))
        elif folder != custom.CUSTOM_DIR:
            shown = state_diff(folder, "absent", "folder")
            steps.append(Step(partial(make_folder, path), partial(remove_empty_folders, path), shown))
    return steps


def _own(path: str, owner: int, mode: int) -> None:
    os.chown(path, owner, -1)
    os.chmod(path, mode)


def _has_variable(root: Root, pid: int, assignment: str) -> bool:
    with contextlib.suppress(OSError):
        return assignment in root.read(f"/proc/{pid}/environ").split("\0")
    return False
