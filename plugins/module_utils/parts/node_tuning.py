"""The part `node_tuning`: kernel modules, sysctls and huge pages."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from ..engine.plan import Disruption, Plan
from ..host import page_pool, proc
from ..host.errors import ProvisionError
from ..host.quantities import amount, threshold
from ..host.root import Root
from ..kubelet import config
from ..resources.node import Node
from ..resources.wants import Part, Wants
from ..tuning import hugepages, modules, sysctls

_SYSCTL_FILE = sysctls.file_of("node_tuning")
_LEAST = {"fs.inotify.max_user_instances": 8192, "fs.inotify.max_user_watches": 524288, "vm.max_map_count": 524288}


class Spec(NamedTuple):
    sysctls: Mapping[str, str] = {}
    limits: bool = False
    modules: Sequence[str] = ()
    hugepages: Mapping[str, int] = {}
    """The count for each size, such as 2Mi."""


def is_installed(root: Root) -> bool:
    return root.exists(modules.FILE) or root.exists(hugepages.FILE)


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    pages = {int(amount(size)): count for size, count in spec.hugepages.items()}
    of_modules = [problem for name in spec.modules for problem in modules.problems(future, node.run, name)]
    problems = [f"node_tuning_modules: {problem}" for problem in of_modules]
    problems += hugepages.problems(future, pages, _eviction_threshold(node)) if pages else []
    if problems:
        raise ProvisionError("\n".join(problems))
    paging = hugepages.actions(future, pages)
    actions = [*modules.actions(future, node.run, spec.modules), *paging]
    own = Plan(actions, Disruption.TUNING if actions else Disruption.NONE)
    misses_pages = (pages or paging) and _kubelet_misses_pages(node, own.leaves(future))
    return Wants(
        own,
        kubelet_restart="huge pages changed" if misses_pages else "",
        sysctls={**(_limits(future) if spec.limits else {}), **spec.sysctls},
    )


def _eviction_threshold(node: Node) -> float:
    """Return the bytes of available memory below which the kubelet evicts pods."""
    settings = node.kubelet.config
    kinds = ({**config.EVICTION_DEFAULTS, **(settings.get("evictionHard") or {})}, settings.get("evictionSoft") or {})
    return max(threshold(kind.get("memory.available"), proc.memory(node.root, "MemTotal")) for kind in kinds)


def _limits(root: Root) -> dict[str, str]:
    """Return the limits that are too low without our file, now or at boot. None is ever lowered."""
    others = sysctls.at_boot(root.after({_SYSCTL_FILE: None}))
    ours = sysctls.in_file(root, _SYSCTL_FILE)
    wanted = {}
    for name, least in _LEAST.items():
        now = sysctls.current(root, name)
        at_boot = int(amount(others[name].value)) if name in others else 0
        if now and (min(int(now), at_boot) < least or name in ours):
            wanted[name] = str(max(least, int(now), at_boot))
    return wanted


def _kubelet_misses_pages(node: Node, future: Root) -> bool:
    """Return whether the running kubelet would have another count. It counts huge pages only when it starts."""
    kubelet = node.kubelet
    if not kubelet.running:
        return False
    is_behind = kubelet.workloads and page_pool.not_shown(future, kubelet.workloads.node)
    return page_pool.counts(node.root) != page_pool.counts(future) or bool(is_behind)


PART = Part(Spec, wants, is_installed)
