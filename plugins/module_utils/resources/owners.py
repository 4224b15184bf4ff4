"""From what the parts want to one plan, through the owner of each shared thing."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from ..checks import kernel_values
from ..engine.plan import Plan, merged
from ..host.errors import ProvisionError, Refusals
from ..host.root import Root
from ..proof import node_health
from ..proof.evidence import Evidence
from ..tuning import module_needs, modules, sysctl_keys
from ..tuning.sysctls import file_of
from . import (
    boot_proof,
    containerd,
    disk_space,
    kernel_arguments,
    kubelet_fields,
    kubelet_needs,
    kubelet_restart,
    ports,
    reserved_memory,
    runtime_proof,
    swap_rules,
    sysctl_files,
)
from .kubelet_fields import USERS_PART
from .node import Node
from .wants import InstallersSysctls, Wants


class Planned(NamedTuple):
    plan: Plan
    restarts_kubelet: bool = False


def is_in_use(root: Root) -> bool:
    """Return whether anything that an owner has written is on the node."""
    owners = (kubelet_fields.is_in_use, containerd.is_in_use, sysctl_files.is_in_use, kernel_arguments.is_in_use)
    return any(map(root.exists, kubelet_needs.FILES)) or any(has_files(root) for has_files in owners)


def share_of(part: str, node: Node, root: Root, installers: InstallersSysctls | None = None) -> list[object]:
    """Return what each owner holds for a part on the machine at `root`. Each item is empty if that is nothing."""
    fragment = containerd.last_fragment(root, part)
    return [
        kubelet_fields.of_part(node, root, part),
        root.read_optional(file_of(part)),
        fragment if any(fragment) else None,
        list(kernel_arguments.recorded(root, part)),
        [sysctl_keys.current(root, name) for name in (installers.values if installers else ())],
    ]


def plan(node: Node, wanted: Mapping[str, Wants], refusals: Refusals, evidence: Evidence) -> Planned:
    """Plan all that these parts want, with its restarts and its proof. `refusals` has those of the parts so far."""
    plans = [wants.own for wants in wanted.values()]
    reasons = [wants.kubelet_restart for wants in wanted.values() if wants.kubelet_restart]
    fields = {part: dict(wants.kubelet_fields) for part, wants in wanted.items()}
    sysctls = sysctl_files.of_parts(node.root, wanted)
    installers_sysctls = next(filter(None, (wants.installers_sysctls for wants in wanted.values())), None)
    config = kubelet_fields.FieldsPlan()

    def future() -> Root:
        return merged(*plans).leaves(node.root)

    with refusals.collecting():
        fields = reserved_memory.added_to(fields, node, future())
        config = kubelet_fields.plan(node, future(), fields)
        plans.append(config.plan)
        reasons = [*config.restart_reasons, *reasons]
        if config.fields or USERS_PART in wanted:
            asked, held = (kubelet_fields.all_of_ours(node, future(), each) for each in (fields, {}))
            needs = kubelet_needs.of(node, future(), asked, held)
            plans.append(needs.plan)
            reasons += needs.restart_reasons
            sysctls[USERS_PART] = needs.sysctls
    with refusals.collecting():
        plans.append(sysctl_files.plan(future(), sysctls, installers_sysctls))
    with refusals.collecting():
        answers_for_it = any(wants.needs_runtime for wants in wanted.values())
        restart_reason = "; ".join(wants.runtime_restart for wants in wanted.values() if wants.runtime_restart)
        fragments = {part: wants.runtime for part, wants in wanted.items()}
        runtime = containerd.plan(node, fragments, answers_for_it, restart_reason)
        plans.append(runtime.plan)
        if runtime.is_changing or any(wants.changes_mirrors for wants in wanted.values()):
            plans.append(runtime_proof.plan(node, future(), runtime.handlers))
        reasons += runtime.kubelet_restart_reasons
    command_line = kernel_arguments.CommandLine(node, wanted)
    with refusals.collecting():
        plans.append(command_line.plan())
    with refusals.collecting():
        _check_kernel_values(node, future(), command_line.parts.get("node_boot", ()))
    with refusals.collecting():
        disk_space.check(node, future(), {part: wants.disk_bytes for part, wants in wanted.items()})
    # The checks from here on judge the whole coming config, which a refusal has left incomplete.
    refusals.raise_any()
    with refusals.collecting():
        ports.check(node, future(), wanted)

    manages_swap = any(wants.manages_swap for wants in wanted.values())
    if node.kubelet.is_installed and (manages_swap or "memorySwap" in config.fields):
        reasons += swap_rules.restart_reasons(node, future())
    moves_swap = node.kubelet.is_installed and swap_rules.moves(node.root, future())
    if node.kubelet.is_installed and (
        config.fields or (manages_swap and (moves_swap or swap_rules.has_ours(future())))
    ):
        with refusals.collecting():
            plans.append(_with_the_kubelet(node, future(), config, moves_swap, bool(reasons)))
    # With no note of what the kubelet has read, the next run would restart it for a file or swap that is younger.
    if node.kubelet.is_installed and (config.plan.actions or (moves_swap and not reasons)):
        plans.insert(0, Plan(kubelet_restart.noting_the_running_kubelet(node)))
    if reasons:
        with refusals.collecting():
            plans.append(kubelet_restart.plan(node, future(), reasons, config.fields, evidence))
    refusals.raise_any()
    plans.append(boot_proof.plan(node, command_line, bool(reasons)))
    return Planned(proven(node, merged(*plans), evidence, bool(reasons)), bool(reasons))


def proven(
    node: Node, change: Plan, evidence: Evidence, restarts_kubelet: bool = False, worked: Sequence[str] | None = None
) -> Plan:
    """Add the proof to a change that needs it. No part has to ask.

    `worked` are the checks that passed before, if the node has already changed since. After a reboot they are known.
    """
    if not node_health.is_due(change):
        return change
    options = node.options
    worked = node.unproven_boot.worked if node.unproven_boot else worked
    boot = None if worked is None else node_health.AfterBoot(worked, node.boot_deadline)
    proof = node_health.Proof(node.kubelet, options.verify_timeout, options.verify_pod, evidence, boot, node.head_start)
    return merged(change, proof.around(change, change.leaves(node.root), restarts_kubelet))


def _check_kernel_values(node: Node, future: Root, arguments: Sequence[str]) -> None:
    needs = module_needs.find(future, node.runtime) if modules.barred_by(arguments) else {}
    problems = list(kernel_values.problems(future, arguments, needs))
    if problems:
        raise ProvisionError("\n".join(problems))


def _with_the_kubelet(
    node: Node, future: Root, config: kubelet_fields.FieldsPlan, moves_swap: bool, is_restarting: bool
) -> Plan:
    """Check the swap against the next kubelet, and warn if that one does not take the change up."""
    kubelet = node.kubelet
    coming = kubelet.at_next_start(future)
    changes = bool(config.plan.actions) or moves_swap or is_restarting
    swap_rules.check(node, coming, config.fields, changes)
    warnings = swap_rules.advice(node, coming, is_restarting) if changes else []
    if changes and not kubelet.has_joined:
        warnings.append("The kubelet has not joined a cluster, so it is not restarted, and no pod is tried.")
    elif kubelet.has_joined and not (kubelet.running or is_restarting):
        warnings.append(f"The kubelet is not running. {kubelet.last_words}")
    return Plan(warnings=warnings)
