"""The part `nfd_worker`: the worker's program, config and service."""

from __future__ import annotations

import base64
import json
import os
import stat
from functools import partial
from typing import Any, NamedTuple

from ..engine.actions import Action, add_folder, command, enable, with_diff, write, write_unit
from ..engine.changes import Basis, Change, shown
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host import proc, systemd
from ..host.documents import parse_mapping
from ..host.errors import ProvisionError
from ..host.files import FileChange
from ..host.root import STATE_DIR, Root
from ..host.units import UNIT_DIR, WORKER_UNIT
from ..kubelet.config import leaves
from ..labelling import worker_service
from ..nfd.label_files.folder import FEATURES_DIR
from ..nfd.labels import cluster_rules, custom
from ..nfd.labels.options import CUSTOM
from ..nfd.rules.shapes import within
from ..nfd.worker import program, service, state
from ..nfd.worker.config import config_file
from ..nfd.worker.config.config_file import CONFIG_FILE, Config
from ..nfd.worker.output import metrics
from ..nfd.worker.publish.feature_publisher import namespace
from ..resources import containerd, ports
from ..resources.node import Node
from ..resources.wants import Part, Wants

ARCHIVE = "worker_archive"
"""We ask the controller for this, and get the zipapp in base64."""
_UNIT_PATH = f"{UNIT_DIR}/{WORKER_UNIT}"


class Spec(NamedTuple):
    state: str
    """`present`, `absent`, or `pruned`, which leaves the worker installed but off."""
    config: dict[str, Any] | None = None


def is_installed(root: Root) -> bool:
    return root.exists(service.program_path(root))


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    systemd.check_is_running(node.root)
    if spec.state == "pruned":
        stopping = worker_service.stopping_and_pruning(node.root, node.run)
        own = stopping._replace(actions=[*stopping.actions, *enable(node.root, WORKER_UNIT, False)])
    else:
        own = _removal(node) if spec.state == "absent" else _installation(spec, node, future)
    actions = [action if action.is_final else action._replace(stage=Stage.WORKER) for action in own.actions]
    return Wants(own._replace(actions=actions))


def _installation(spec: Spec, node: Node, future: Root) -> Plan:
    root = node.root
    config = config_file.parse(spec.config, "The worker's config")
    _check(root, config)
    _check_port(node, future, config.service.metrics_port)
    text = json.dumps(spec.config, indent=2, sort_keys=True) + "\n"
    installed_unit = root.read_optional(_UNIT_PATH) or ""
    unit = service.unit_text(node.interpreter, service.program_path(root), config.service.metrics_file, installed_unit)
    new_program = _program(spec, node)
    ownership = _ownership(root)
    new_config = write(root, CONFIG_FILE, text)
    new_unit = enable(root, WORKER_UNIT, True) + write_unit(root, node.run, _UNIT_PATH, unit)
    folders = add_folder(root, os.path.dirname(FEATURES_DIR)) + add_folder(root, FEATURES_DIR)
    summary = new_program.changes() + Plan(ownership).changes()
    if new_config:
        summary += _config_changes(root, spec.config or {})
    if is_installed(root):
        summary += Plan(folders + new_unit).changes()
    starting = worker_service.running_with(root, node.run, node.options.worker_revision, text, service.mark_of(unit))
    return Plan(
        folders + ownership + list(new_program.actions) + new_config + new_unit + starting,
        # What a new config does to the labels shows for certain only once a worker runs with it.
        disruption=Disruption.LABELS if new_config or starting else Disruption.NONE,
        summary=summary + Plan(starting).changes(),
        warnings=_stock_worker(root, config),
        needs=new_program.needs,
    )


def _removal(node: Node) -> Plan:
    root = node.root
    files = [
        *write(root, service.program_path(root), None),
        *write(root, CONFIG_FILE, None),
        *enable(root, WORKER_UNIT, False),
        *write_unit(root, node.run, _UNIT_PATH, None),
    ]
    leftovers = [
        FileChange.plan(root.path(f"{STATE_DIR}/{name}"), None)
        for name in (state.STORE.name, metrics.FILE, cluster_rules.STORE.name)
    ]
    if not (files or any(each.changed for each in leftovers) or not node.systemd.is_stopped(WORKER_UNIT)):
        return Plan()
    stopping = worker_service.stopping_and_pruning(root, node.run)
    # A worker that still runs may write the leftovers after this plan is made.
    actions = [*stopping.actions, *files, *(Action(each.apply).final() for each in leftovers)]
    return stopping._replace(
        actions=actions, summary=[Change("worker", "installed", "absent").reverted(), *stopping.changes()]
    )


def _program(spec: Spec, node: Node) -> Plan:
    """Write the program. The controller sends it only to a node that needs it."""
    path = service.program_path(node.root)
    installed = FileChange.plan(node.root.path(path), None).before
    revision = "absent" if installed is None else program.revision_of(installed) or "damaged"
    if installed and revision == node.options.worker_revision:
        archive = installed.partition(b"\n")[2]
    else:
        archive = base64.b64decode(node.supplies.get(ARCHIVE, ""))
    actions = write(node.root, path, program.executable(archive, node.interpreter), 0o755)
    if revision == node.options.worker_revision:
        return Plan(with_diff(actions, path, "", f"for {node.interpreter}\n"))
    change = Change("worker", revision, f"revision {node.options.worker_revision}", basis=Basis.RELEASE)
    actions = [action._replace(change=change, text_diff=None) for action in actions]
    return Plan(actions, needs={} if archive else {ARCHIVE: node.options.worker_revision})


def _config_changes(root: Root, wanted: dict[str, Any]) -> list[Change]:
    try:
        before = dict(leaves(parse_mapping(root.read_optional(CONFIG_FILE) or "", CONFIG_FILE)))
    except ProvisionError:
        before = {}
    after = dict(leaves(wanted))
    return [
        Change(f"worker config {'.'.join(path)}", shown(before.get(path)), shown(after.get(path))).reverted(
            path not in after
        )
        for path in sorted({*before, *after})
        if before.get(path) != after.get(path)
    ]


def _check(root: Root, config: Config) -> None:
    if config.service.publish == "nodefeature":
        namespace(root, config.service.namespace)
    metrics_folder = os.path.dirname(config.service.metrics_file)
    if metrics_folder and not os.path.isdir(root.path(metrics_folder)):
        raise ProvisionError(f"nfd_worker_metrics_file is in {metrics_folder}, which is no folder. Make it first.")
    if CUSTOM in config.labels.label_sources:
        folder = custom.rule_folder(root)
        with within(folder.path):
            folder.read()
        if folder.failed:
            raise ProvisionError(" ".join(f"{folder.path}/{name}: {why}" for name, why in folder.failed.items()))


def _check_port(node: Node, future: Root, port: int) -> None:
    """Refuse a port that something else has. At a boot the worker starts first, and would take it away."""
    if not port:
        return
    in_use = proc.listening_ports(node.root, 1) - {ports.of_worker(node.root)}
    owners = {
        **dict.fromkeys(in_use, "another program listens on"),
        **{each: f"containerd listens on: its {setting}" for each, setting in containerd.ports(node, future).items()},
        **dict.fromkeys(ports.of_kubelet(node, future), "the kubelet listens on"),
    }
    if port in owners:
        raise ProvisionError(f"nfd_worker_metrics_port is {port}, which {owners[port]}. Choose a free port.")


def _stock_worker(root: Root, config: Config) -> list[str]:
    if config.service.publish == "none" or not proc.is_running(root, "nfd-worker"):
        return []
    advice = (
        "Both write the same NodeFeature, so keep the stock DaemonSet off this node."
        if config.service.publish == "nodefeature"
        else "Its master's labels are left to it. To replace it with no label missing, run the playbook "
        "kubenode.provision.take_over, and only then uninstall it. To keep it, set nfd_worker_state to absent."
    )
    return [f"A stock nfd-worker runs on this node, perhaps from Kubespray's add-on. {advice}"]


def _ownership(root: Root) -> list[Action]:
    """Make the label folders root's alone to write, since whoever writes there can attract pods."""
    actions = []
    for folder in (os.path.dirname(FEATURES_DIR), FEATURES_DIR, custom.CUSTOM_DIR):
        path = root.path(folder)
        if not os.path.isdir(path):
            continue
        found = os.stat(path)
        owner = found.st_uid
        mode = stat.S_IMODE(found.st_mode)
        safe_mode = mode & ~0o022 | 0o755
        if owner != os.geteuid() or mode != safe_mode:
            undo = [command("chown", str(owner), path), command("chmod", f"{mode:05o}", path)]
            change = Change(folder, f"owner {owner}, mode {mode:04o}", f"owner {os.geteuid()}, mode {safe_mode:04o}")
            actions.append(Action(partial(_take, path, safe_mode), undo, change))
    return actions


def _take(path: str, mode: int) -> None:
    os.chown(path, os.geteuid(), -1)
    os.chmod(path, mode)


PART = Part(Spec, wants, is_installed)
