"""The steps that install, upgrade or remove the worker's service."""

from __future__ import annotations

import contextlib
import hashlib
import time
from functools import partial
from typing import NamedTuple

from ..api.node import NodeApi
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.files import FileChange, diff, make_folder, remove_empty_folders
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..host.units import UNIT_DIR
from ..kubelet import layout
from ..labels import custom, options
from ..labels.collector import collect
from ..labels.folder import FEATURES_DIR
from ..rules.shapes import within
from ..worker import service, state
from ..worker.publisher import prune
from .transaction import Plan, Step, enable, nothing, reloading, state_diff, write


class Wanted(NamedTuple):
    archive: bytes
    config: str
    interpreter: str


def plan(root: Root, run: Runner, wanted: Wanted | None) -> Plan:
    """Plan for the worker to run as `wanted`, or with None, to be gone."""
    if not root.exists("/run/systemd/system"):
        raise ProvisionError(
            "This host does not run systemd, which the worker needs. Leave it out with kubenode_hosts."
        )
    systemd = Systemd(run)
    if not wanted:
        return Plan(_remove(root, systemd), [], [])
    chosen = options.from_text(wanted.config, "The worker's config")
    _check_rule_files(root, chosen)
    steps = _install(root, systemd, wanted)
    if not (steps and chosen.publish):
        return Plan(steps, [], [])
    lost, gained = label_changes(root, chosen)
    shown = [Step(nothing, nothing, diff("labels on the Node", _lines(lost), _lines(gained)))] if lost or gained else []
    warnings = (
        [f"The Node loses labels that pods or operators may select: {' '.join(_lines(lost).split())}"] if lost else []
    )
    return Plan(steps + shown, [], warnings, {"labels_lost": lost, "labels_gained": gained})


def label_changes(root: Root, chosen: options.Options) -> tuple[dict[str, str], dict[str, str]]:
    """Return what the Node would lose and gain if a worker with these options started now."""
    state_dir = root.path(STATE_DIR)
    last = state.load(state_dir)
    report = collect(root, None, chosen, state_dir, partial(layout.node_name, root))
    report.keep_last_good(last.labels)
    before = {name: label.value for name, label in last.labels.items()}
    after = {name: value for name, value in report.values().items() if name not in last.left_out}
    return dict(sorted(before.items() - after.items())), dict(sorted(after.items() - before.items()))


def _lines(labels: dict[str, str]) -> str:
    return "".join(f"{name}={value}\n" for name, value in sorted(labels.items()))


def _check_rule_files(root: Root, chosen: options.Options) -> None:
    if options.CUSTOM in chosen.label_sources:
        folder = custom.rule_folder(root)
        with within(folder.path):
            folder.read()
        if folder.failed:
            raise ProvisionError(" ".join(f"{folder.path}/{name}: {why}" for name, why in folder.failed.items()))


def _install(root: Root, systemd: Systemd, wanted: Wanted) -> list[Step]:
    program = service.executable(wanted.archive, wanted.interpreter)
    revision = hashlib.sha256(
        program + wanted.config.encode() + service.unit_text(wanted.interpreter, "").encode()
    ).hexdigest()[:16]
    steps = _folder(root) + _files(
        root, systemd, program, wanted.config, service.unit_text(wanted.interpreter, revision)
    )
    pid = systemd.main_pid(service.UNIT)
    if pid and _runs_revision(root, pid, revision):
        return steps

    def restart() -> None:
        began = time.time()
        try:
            systemd.restart(service.UNIT)
        except ProvisionError:
            said = " | ".join(systemd.journal(service.UNIT, began)[-6:])
            raise ProvisionError(f"{service.UNIT} did not start. Its log ends: {said}") from None

    shown = state_diff(service.UNIT, "running" if pid else "stopped", "restarted" if pid else "running")
    return [
        Step(nothing, restart if pid else nothing),
        *steps,
        Step(restart, partial(systemd.stop, service.UNIT), shown),
    ]


def _remove(root: Root, systemd: Systemd) -> list[Step]:
    steps = []
    if not systemd.is_stopped(service.UNIT):
        stop, start = partial(systemd.stop, service.UNIT), partial(systemd.start, service.UNIT)
        steps.append(Step(stop, start, state_diff(service.UNIT, "running", "stopped")))
    state_dir = root.path(STATE_DIR)
    published = state.load(state_dir).labels
    if steps or published:
        shown = _lines({name: label.value for name, label in published.items()})
        steps.append(Step(partial(_prune, root), nothing, diff("labels on the Node", shown, "") if shown else None))
    forget = FileChange.plan(f"{state_dir}/{state.FILE}", None)
    files = _files(root, systemd, None, None, None)
    # A worker that still runs may write its state after this plan is made.
    return steps + files + ([Step(forget.apply, forget.revert)] if steps or forget.changed else [])


def _prune(root: Root) -> None:
    state_dir = root.path(STATE_DIR)
    try:
        credentials = layout.kubeconfig(root)
    except ProvisionError:
        return  # The node has left its cluster, or never joined one.
    try:
        prune(NodeApi(credentials), state_dir)
    except ProvisionError as error:
        if state.load(state_dir).labels:
            raise ProvisionError(
                f"The worker's labels cannot be removed from the Node. {error} Mend that, and run again."
            ) from None


def _files(root: Root, systemd: Systemd, program: bytes | None, config: str | None, unit: str | None) -> list[Step]:
    unit_file = write(FileChange.plan(root.path(f"{UNIT_DIR}/{service.UNIT}"), unit))
    return [
        *write(FileChange.plan(root.path(service.PROGRAM), program, 0o755)),
        *write(FileChange.plan(root.path(options.CONFIG_FILE), config)),
        *reloading(systemd, unit_file + enable(root, service.UNIT, unit is not None)),
    ]


def _folder(root: Root) -> list[Step]:
    if root.exists(FEATURES_DIR):
        return []
    path = root.path(FEATURES_DIR)
    return [
        Step(
            partial(make_folder, path),
            partial(remove_empty_folders, path),
            state_diff(FEATURES_DIR, "absent", "folder"),
        )
    ]


def _runs_revision(root: Root, pid: int, revision: str) -> bool:
    """Ask the process, not the files: an earlier run may have been cut short before its restart."""
    with contextlib.suppress(OSError):
        return f"{service.REVISION}={revision}" in root.read(f"/proc/{pid}/environ").split("\0")
    return False
