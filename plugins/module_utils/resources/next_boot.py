"""What would keep a node that works now from coming back after a reboot."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from ..checks import cgroups, managers, paths, pod_sysctls, vetting
from ..checks.proposal import Proposal
from ..host import boot_units, fstab
from ..host.errors import CommandError, ProvisionError, some
from ..host.root import Root
from ..host.units import read_service
from ..kubelet import checkpoints, version
from ..kubelet.setup import Setup
from ..kubelet.starting import RUNTIME_UNIT
from ..runtime.overlay import Overlay
from ..runtime.settings import DEFAULT_ENDPOINT
from ..swap import boot
from ..tuning import protected
from . import containerd
from .node import Node

_OPTIONAL = {"nofail", "_netdev", "x-systemd.automount"}


class Obstacle(NamedTuple):
    """Its texts mark code with backticks."""

    problem: str
    fix: str


def obstacles(node: Node) -> Iterator[Obstacle]:
    yield from _missing_disks(node.root)
    if node.kubelet.has_joined:
        coming = node.kubelet.at_next_start(node.root)
        yield from _disabled_units(node, coming)
        yield from _machine_at_boot(coming)
        yield from _rejected_runtime_config(node)
        yield from _rejected_config(node, coming)


def _missing_disks(root: Root) -> Iterator[Obstacle]:
    for entry in fstab.at_boot(root):
        is_required = entry.kind != "swap" and entry.target != "/" and not _OPTIONAL & set(entry.options)
        # udev spells other characters in a way of its own.
        is_plain_device = entry.path.startswith("/dev/") and "\\" not in entry.path
        if is_required and is_plain_device and not root.exists(entry.path):
            problem = (
                f"`/etc/fstab` mounts `{entry.source}`, which is missing, so the boot would end in emergency mode."
            )
            yield Obstacle(problem, "Fix or remove that line, or give it the option `nofail`.")


def _disabled_units(node: Node, coming: Setup) -> Iterator[Obstacle]:
    runtime = node.kubelet.runtime(coming.config)
    starting = boot_units.find(node.root)
    for unit in sorted({node.kubelet.layout.unit, runtime.unit if runtime else ""} - {"", *starting}):
        yield Obstacle(f"Nothing starts `{unit}` at boot.", f"Run `systemctl enable {unit}`.")


def _machine_at_boot(coming: Setup) -> Iterator[Obstacle]:
    swap = boot.at_boot(coming.root) if coming.config["failSwapOn"] else []
    if swap:
        problem = f"Swap comes on at boot ({some(swap)}), and `failSwapOn` is true."
        yield Obstacle(problem, "Set `swap_others: disable`, or `kubelet_fail_swap_on: false`.")
    at_boot = protected.at_boot(coming.root) if coming.config.get("protectKernelDefaults") else protected.WANTED
    lacking = [f"`{name}={wanted}`" for name, wanted in protected.WANTED.items() if at_boot[name] != wanted]
    if lacking:
        fix = "Put `protectKernelDefaults: true` in `kubelet_config_extra_args`, which brings its sysctls along."
        yield Obstacle(f"`protectKernelDefaults` demands {some(lacking)}, which nothing sets at boot.", fix)
    for path, field in checkpoints.stale_while_down(coming.root, coming.config, coming.flags, "").items():
        fix = f"Revert `{field}`. Or drain the node, remove that file and restart the kubelet."
        yield Obstacle(f"`{path}` is from another `{field}` than the kubelet's files now name.", fix)


def _rejected_runtime_config(node: Node) -> Iterator[Obstacle]:
    """Yield an obstacle if containerd cannot read the config that its unit names."""
    endpoint = node.kubelet.config.get("containerRuntimeEndpoint") or DEFAULT_ENDPOINT
    # On its own config a containerd is found only if that can be read.
    is_read = node.runtime and not containerd.runs_on_our_config(node.runtime)
    if is_read or "/run/containerd/" not in endpoint or not read_service(node.root, RUNTIME_UNIT):
        return
    try:
        Overlay(node.root, node.run, RUNTIME_UNIT, None)
    except CommandError as error:
        reason = error.output.strip().rpartition("containerd: ")[2]
        yield Obstacle(
            f"containerd cannot read its config. It says: {reason}", "Fix that before containerd next starts."
        )


def _rejected_config(node: Node, coming: Setup) -> Iterator[Obstacle]:
    """Yield an obstacle for each reason why the next kubelet would not start.

    Every field is judged as if it were new.
    """
    kubelet = node.kubelet
    proposal = Proposal(
        root=coming.root,
        run=node.run,
        layout=kubelet.layout,
        release=version.release(kubelet.version),
        flags=coming.flags,
        before={},
        after=coming.config,
        ours={},
        changing=set(coming.config),
        has_joined=True,
        workloads=None,
        runtime=kubelet.runtime(coming.config),
    )
    try:
        vetting.vet(proposal)
        checks = (paths, cgroups, managers, pod_sysctls)
        problems = [problem for check in checks for problem in check.problems(proposal)]
    except ProvisionError as error:
        problems = [str(error)]
    for problem in problems:
        yield Obstacle(problem, "Fix the setting, or provide what it names, before the kubelet next starts.")
