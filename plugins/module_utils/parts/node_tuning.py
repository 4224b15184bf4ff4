"""The part `node_tuning`: kernel modules, sysctls and huge pages."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence

from ..engine.plan import Disruption, Plan, Restart
from ..host import proc
from ..host.errors import ProvisionError
from ..host.quantities import amount, threshold
from ..host.root import Root
from ..kubelet import config, protected
from ..tuning import hugepages, modules, sysctl_checks, sysctls
from . import kubelet_restart
from .node import Node

_SYSCTL_FILE = sysctls.file_of("tuning")
_LEAST = {"fs.inotify.max_user_instances": 8192, "fs.inotify.max_user_watches": 524288, "vm.max_map_count": 524288}
_FORWARDING = ("net.ipv4.ip_forward", "net.ipv4.conf.all.forwarding")


class Spec(NamedTuple):
    sysctls: Mapping[str, str] = {}
    limits: bool = False
    modules: Sequence[str] = ()
    hugepages: Mapping[str, int] = {}
    """The count for each size, such as 2Mi."""


def is_installed(root: Root) -> bool:
    return any(map(root.exists, (_SYSCTL_FILE, modules.FILE, hugepages.FILE)))


def plan(spec: Spec, node: Node, future: Root) -> Plan:
    if not (any(spec) or is_installed(node.root)):
        return Plan()
    pages = {int(amount(size)): count for size, count in spec.hugepages.items()}
    loading, unloading = modules.actions(future, node.run, spec.modules)
    for action in loading:
        future = future.after(action.leaves)
    problems = list(_problems(spec, node, future, pages))
    if problems:
        raise ProvisionError("\n".join(problems))
    values = sysctls.plan(future, _SYSCTL_FILE, {**(_limits(future) if spec.limits else {}), **spec.sysctls})
    paging = hugepages.actions(future, pages)
    actions = [*loading, *values.actions, *paging, *unloading]
    for action in paging:
        future = future.after(action.leaves)
    return Plan(
        actions,
        restarts=_restarts(node, future) if pages or paging else [],
        disruption=Disruption.TUNING if actions else Disruption.NONE,
        warnings=[*values.warnings, *(_in_sysctl_conf(future, spec.sysctls) if actions else [])],
    )


def _problems(spec: Spec, node: Node, future: Root, pages: Mapping[int, int]) -> Iterator[str]:
    for name in spec.modules:
        yield from (f"node_tuning_modules: {problem}" for problem in modules.problems(future, node.run, name))
    loading = [name for name in spec.modules if not modules.is_loaded(future, name)]
    for name, value in spec.sysctls.items():
        found = [*sysctl_checks.problems(future, name, value, loading), *_against_kubernetes(future, name, value)]
        yield from (f"node_tuning_sysctls: {problem}" for problem in found)
    if pages:
        settings = node.kubelet.settings
        kinds = [
            {**config.EVICTION_DEFAULTS, **(settings.get("evictionHard") or {})},
            settings.get("evictionSoft") or {},
        ]
        memory = proc.memory(future, "MemTotal")
        yield from hugepages.problems(
            future, pages, max(threshold(kind.get("memory.available"), memory) for kind in kinds)
        )


def _against_kubernetes(root: Root, name: str, value: str) -> Iterator[str]:
    if value != protected.WANTED.get(name, value):
        yield (
            f"{name} is {value}, but a kubelet sets it to {protected.WANTED[name]} when it starts, or with "
            "protectKernelDefaults does not start. Remove it."
        )
    if name in _FORWARDING and value == "0" and sysctls.current(root, name) == "1":
        yield f"{name} is 0, which would cut pods off from the network. Remove it."


def _limits(root: Root) -> dict[str, str]:
    """A limit that is high enough without our file, now and at boot, is left out of it. None is ever lowered."""
    others = sysctls.at_boot(root.after({_SYSCTL_FILE: None}))
    ours = sysctls.in_file(root, _SYSCTL_FILE)
    wanted = {}
    for name, least in _LEAST.items():
        now = sysctls.current(root, name)
        at_boot = int(amount(others[name].value)) if name in others else 0
        if now and (min(int(now), at_boot) < least or name in ours):
            wanted[name] = str(max(least, int(now), at_boot))
    return wanted


def _in_sysctl_conf(root: Root, wanted: Mapping[str, str]) -> list[str]:
    return [
        f"/etc/sysctl.conf sets {name} to {setting.value}. Ours holds at boot, but `sysctl --system` would undo it."
        for name, setting in sysctls.in_file(root, "/etc/sysctl.conf").items()
        if wanted.get(name, setting.value) != setting.value
    ]


def _restarts(node: Node, future: Root) -> list[Restart]:
    """The kubelet counts huge pages only when it starts."""
    kubelet = node.kubelet
    if not (kubelet.is_installed and kubelet.running):
        return []
    has_changed = hugepages.counts(node.root) != hugepages.counts(future)
    is_behind = kubelet.workloads and hugepages.not_shown(future, kubelet.workloads.node)
    return [kubelet_restart.request(node, "huge pages changed")] if has_changed or is_behind else []
