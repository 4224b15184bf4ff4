"""One transaction over the kubelet's config and swap, with at most one restart."""

from __future__ import annotations

import contextlib
from typing import Any, NamedTuple

from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.root import STATE_DIR, Root
from ..host.systemd import Systemd
from ..kubelet import checks, config, drop_in, layout, rancher, started
from ..kubelet.layout import Layout
from ..kubelet.restart import Proof, Restarter
from ..kubelet.workloads import Workloads
from ..swap.request import Request
from . import kubelet, recovery
from .swap import SwapPlan
from .transaction import Plan, Step, nothing, state_diff

_DISK_SIGNALS = ("nodefs.available", "imagefs.available")


class Wanted(NamedTuple):
    manage_kubelet: bool = False
    drop_in: str | None = None
    swap: Request | None = None
    layout: str = "auto"
    says_unlimited: bool = False
    verify_timeout: float = 120
    verify_kubeconfig: str | None = None
    allow_pod_loss: bool = False
    hook_comes_first: bool = False
    """True while we only plan, and the user's tasks before the restart may yet drain the node."""

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> Wanted:
        return cls(**given)._replace(swap=Request(**given["swap"]) if given.get("swap") else None)


def plan(root: Root, run: Runner, wanted: Wanted) -> Plan:
    """Run every check, and change nothing."""
    found = layout.find(root)
    units = sorted({*layout.UNITS, found.unit if found else ""} - {""})
    if recovery.pending(root):
        made = Plan(
            [Step(nothing, nothing, state_diff("an earlier change", "cut short", "undone"))], [], [], rolls=True
        )
    else:
        made = _plan(root, run, wanted, found, SwapPlan(root, run, wanted.swap, units))
        made = made._replace(steps=recovery.guarded(root, run, made.steps, units))
    about = {
        "restarts": made.rolls,
        "control_plane": bool(found and found.is_control_plane(root)),
        "node_name": layout.node_name(root) if made.rolls else None,
    }
    return made._replace(details={**about, **(made.details or {})})


def _plan(root: Root, run: Runner, wanted: Wanted, found: Layout | None, swap: SwapPlan) -> Plan:
    has_files = wanted.manage_kubelet and drop_in.is_present(root, found)
    if not (wanted.drop_in or has_files or swap.wanted or swap.steps or swap.final_steps):
        return Plan(swap.tuning, [], [], {"restarts": False}, rolls=bool(swap.tuning))
    if wanted.drop_in or (found and (found.unit or found.process)):
        return _KubeletNode(
            root, run, wanted, checks.check_layout(found, wanted.layout, wanted.says_unlimited), swap
        ).plan()
    # There is no kubelet to break, and the files of one that was uninstalled can go.
    swap.check_room(config.EVICTION_DEFAULTS[signal] for signal in _DISK_SIGNALS)
    files = kubelet.file_steps(root, Systemd(run), drop_in.plan(root, found, None).files) if has_files else []
    warnings = ["This host has no kubelet yet. One that keeps failSwapOn true will not start with this swap."]
    steps = files + swap.steps + swap.tuning
    return Plan(steps, swap.final_steps, warnings if swap.wanted and steps else [], {"restarts": False}, bool(steps))


class _KubeletNode:
    def __init__(self, root: Root, run: Runner, wanted: Wanted, found: Layout, swap: SwapPlan) -> None:
        self._root, self._run, self._wanted, self._layout, self._swap = root, run, wanted, found, swap
        self._systemd = Systemd(run)
        self._has_joined = found.has_joined(root)
        seen = root if self._has_joined else root.after(self._yet_to_come())
        self._target = drop_in.plan(seen, found, wanted.drop_in) if wanted.manage_kubelet else drop_in.DropIns("", {})
        self._settings = drop_in.settings_in(wanted.drop_in, "The drop-in")
        self._future = seen.after(self._target.files)
        self._flags = found.next_flags(self._future)
        self._after = config.with_defaults(config.effective(self._future, self._flags))
        self._running = kubelet.Running(root, found.process if self._has_joined else None)
        self._warnings: list[str] = []

    def plan(self) -> Plan:
        files = kubelet.file_steps(self._root, self._systemd, self._target.files)
        # At every point in between, a kubelet that starts must accept the swap that it finds.
        steps = self._swap.tuning + (
            self._swap.steps + files if self._after["failSwapOn"] else files + self._swap.steps
        )
        reasons = self._restart_reasons(bool(files))
        self._check(bool(steps or reasons))
        details: dict[str, object] = {"restarts": bool(reasons)}
        if reasons:
            self._running.check_no_foreign_edits(self._after, self._flags, self._our_fields())
            wanted = self._wanted
            proof = Proof(wanted.verify_timeout, not wanted.allow_pod_loss, wanted.verify_kubeconfig, self._settings)
            restarter = Restarter(self._root, self._systemd, self._layout, proof)
            checkpoints = self._check_workloads(restarter.workloads)
            steps = kubelet.with_restart(self._root, self._layout, restarter, checkpoints, reasons, steps)
            details["checks"] = restarter.checks(self._after)
        start = self._running.start
        if steps and start and start.certain:
            # Our own writes are about to hide what the running kubelet read.
            steps.insert(0, Step(lambda: started.note(self._root.path(STATE_DIR), start)))
        self._warn(bool(steps), bool(reasons))
        rolls = bool(reasons or self._swap.steps or self._swap.tuning)
        return Plan(steps, self._swap.final_steps, self._warnings, details, rolls)

    def _yet_to_come(self) -> dict[str, str | None]:
        """Stand in for the config that the installer writes when the node joins."""
        given = self._layout.next_flags(self._root)
        if self._layout.is_rancher:
            files = {f"{given['config-dir']}/00-{self._layout.name}-defaults.conf": rancher.DEFAULTS}
        else:
            files = {given["config"]: ""} if given.get("config") else {}
        return {path: text for path, text in files.items() if not self._root.exists(path)}

    def _check(self, changes: bool) -> None:
        if changes and (self._wanted.drop_in or self._swap.wanted):
            self._warnings += checks.check_version(self._future, self._run, self._layout, self._settings)
        written = drop_in.settings_in(self._target.files.get(self._target.path), "The drop-in")
        drop_in.check_not_overridden(self._future, self._flags, self._target.path, written)
        checks.check_pulls(self._future, self._flags)
        swap = self._swap.on_afterwards()
        if changes and not swap:
            swap = [f"{name}, at the next boot" for name in self._swap.at_boot_afterwards()]
        checks.check_swap(self._future, self._after, swap, alone=not self._wanted.manage_kubelet)
        if self._swap.steps:
            kinds = (config.eviction_thresholds(self._future, self._flags), self._after.get("evictionSoft") or {})
            self._swap.check_room(kind[signal] for kind in kinds for signal in _DISK_SIGNALS if signal in kind)

    def _check_workloads(self, workloads: Workloads | None) -> list[str]:
        """Return the checkpoints that the restart has to remove."""
        before = self._running.start.config if self._running.start else self._after
        stale = checks.stale_checkpoints(before, self._after, self._flags)
        if not workloads:
            return list(stale)
        risks = workloads.endangered(self._after.get("maxPods"))
        if self._wanted.allow_pod_loss:
            self._warnings, risks = self._warnings + risks, []
        refusals = [f"{risk} Mend that, drain the node, or set kubelet_allow_pod_loss to true." for risk in risks]
        if stale and workloads.not_drained():
            name = workloads.node["metadata"]["name"]
            refusals.append(
                f"A change of {' and '.join(stale.values())} needs a drained node, but {workloads.not_drained()}. "
                f"Run `kubectl drain --ignore-daemonsets {name}`, run again, and uncordon it. We then remove "
                f"{' and '.join(stale)} while the kubelet is stopped. kubelet_before_restart can drain for you."
            )
        if refusals and not self._wanted.hook_comes_first:
            raise ProvisionError(" ".join(refusals))
        return list(stale)

    def _our_fields(self) -> set[str]:
        fields = set(self._settings)
        for path in set(self._target.files) - {drop_in.unit_drop_in(self._layout)}:
            with contextlib.suppress(ProvisionError):
                fields |= set(drop_in.settings_in(self._root.read_optional(path), path))
        return drop_in.with_pull_pair(fields)

    def _restart_reasons(self, files_change: bool) -> list[str]:
        running, fields = self._running, self._our_fields()
        if not running.start:
            return ["it is not running"] if self._has_joined and (files_change or self._swap.steps) else []
        differing = sorted(running.differing_fields(self._after) & fields)
        reasons = [f"{', '.join(differing)} changed"] if differing else []
        if fields and not differing and not running.start.certain:
            reasons.append("its config files changed after it started")
        if (self._swap.is_managed or "memorySwap" in fields) and running.missed_swap(self._swap, self._systemd):
            reasons.append("swap changed")
        return reasons

    def _warn(self, changes: bool, restarts: bool) -> None:
        say, start, has_swap = self._warnings.append, self._running.start, bool(self._swap.on_afterwards())
        if changes:
            self._warnings += checks.advice(self._future, self._flags, self._after, self._settings)
        if changes and not self._has_joined:
            say("The kubelet has not joined a cluster, so it was not restarted, and nothing could be verified.")
        elif self._has_joined and not (start or restarts):
            say(f"The kubelet is not running. See `journalctl -u {self._layout.unit}`.")
        behaviors = {config.swap_behavior(start.config if start else {}), config.swap_behavior(self._after)}
        swap_moves = has_swap and (len(behaviors) > 1 or self._swap.on_now() != self._swap.on_afterwards())
        if restarts and swap_moves and "LimitedSwap" in behaviors:
            say("The swap settings apply to new pods. Older pods keep their swap limit until they are recreated.")
        if self._swap.wanted and self._swap.steps and config.swap_behavior(self._after) != "LimitedSwap":
            say("No pod may use this swap. If pods are to, set kubelet_swap_behavior to LimitedSwap.")
        if changes and swap_moves and self._layout.is_control_plane(self._root):
            say("This is a control plane node, where Kubernetes advises against swap. Set swap_state to absent for it.")
