"""The part `node_tuning`: kernel modules and their options, sysctls and huge pages."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..boot import arguments
from ..engine.actions import Action
from ..engine.plan import Disruption, Plan
from ..host import page_pool, proc
from ..host.errors import ProvisionError, Refusals, some
from ..host.quantities import amount, threshold
from ..host.root import Root
from ..kubelet import config
from ..kubespray.table import SYSCTLS
from ..resources import kernel_arguments
from ..resources.node import Node
from ..resources.wants import Alteration, InstallersSysctls, Part, Wants
from ..tuning import (
    blocked_modules,
    hugepages,
    modprobe_file,
    module_needs,
    module_options,
    modules,
    sysctl_keys,
    sysctls,
    transparent_pages,
)

_SYSCTL_FILE = sysctls.file_of("node_tuning")
_LEAST = {"fs.inotify.max_user_instances": 8192, "fs.inotify.max_user_watches": 524288, "vm.max_map_count": 524288}


class Spec(NamedTuple):
    sysctls: Mapping[str, str] = {}
    limits: bool = False
    modules: Sequence[str] = ()
    hugepages: Mapping[str, int] = {}
    """The count for each size, such as 2Mi."""
    kubespray: Mapping[str, Any] = {}
    """The `values`, `file` and `ignores_unknown_keys` of `additional_sysctl`, or its `fault`."""
    blocked_modules: Sequence[str] = ()
    module_options: Mapping[str, Mapping[str, str]] = {}
    transparent_hugepages: str | None = None


def is_installed(root: Root) -> bool:
    return any(map(root.exists, (modules.FILE, hugepages.FILE, modprobe_file.FILE, transparent_pages.FILE)))


def wants(spec: Spec, node: Node, future: Root) -> Wants:
    pages = {int(amount(size)): count for size, count in spec.hugepages.items()}
    at_boot = _reserved_at_boot(node, pages)
    refusals = Refusals()
    refusals.texts += hugepages.problems(future, pages, _eviction_threshold(node), at_boot) if pages else []
    rivals = hugepages.rivals(future, pages) if pages else []
    refusals.texts += [f"{each.text}, and would win at boot. Remove it there." for each in rivals if each.wins_at_boot]
    paging = [] if refusals.texts else hugepages.actions(future, pages, at_boot)
    of_modules = _modules(spec, node, future, refusals)
    actions = [*of_modules.actions, *paging]
    with refusals.collecting():
        actions += transparent_pages.actions(future, spec.transparent_hugepages)
    shared: InstallersSysctls | None = None
    warnings: list[str] = []
    with refusals.collecting():
        shared, warnings = _kubesprays(spec.kubespray, node, future)
    warnings += of_modules.warnings
    present = page_pool.counts(future) if pages else {}
    if node.options.reboot == "needed" and any(pages[size] > present.get(size, 0) for size in pages.keys() - at_boot):
        warnings.append("If the running kernel cannot find the huge pages, the node is rebooted to reserve them.")
    warnings += [f"{rival.text}, and would override them if it is applied again. Remove it there." for rival in rivals]
    own = Plan(actions, Disruption.TUNING if actions else Disruption.NONE, warnings=warnings)
    misses_pages = (pages or paging) and _kubelet_misses_pages(node, own.leaves(future))
    limits = _limits(future) if spec.limits else {}
    limits = {name: value for name, value in limits.items() if not (shared and name in shared.values)}
    return Wants(
        own,
        kubelet_restart="huge pages changed" if misses_pages else "",
        runtime_restart=_why_containerd_restarts(spec, node),
        sysctls={**limits, **_that_can_be_set(spec.sysctls, future)},
        installers_sysctls=shared,
        kernel_arguments=[word for size in at_boot for word in arguments.for_huge_pages(size, pages[size])],
        refusals=refusals.texts,
    )


def _of_module(node: Node, future: Root, name: str) -> list[str]:
    # modprobe would tell of our own block, so it is asked once that has gone.
    if name in blocked_modules.blocked(future):
        return list(filter(None, [modules.unknown(future, name)]))
    return list(modules.problems(future, node.run, name))


def _modules(spec: Spec, node: Node, future: Root, refusals: Refusals) -> Plan:
    """Plan to block, unblock and load modules, and to give them their options."""
    run, blocked = node.run, spec.blocked_modules
    needs = module_needs.find(future.after({modules.FILE: "\n".join(spec.modules)}), node.runtime) if blocked else {}
    problems = (each for name in spec.modules for each in _of_module(node, future, name))
    refusals.texts += [f"node_tuning_modules: {each}" for each in problems]
    blocking = options = Plan()
    with refusals.collecting():
        blocking = blocked_modules.plan(future, run, blocked, needs)
    with refusals.collecting():
        options = module_options.plan(future, run, spec.module_options, spec.modules, blocked)
    lines = [*blocked_modules.lines(future, blocked), *module_options.lines(future, spec.module_options)]

    def check_freed_modules() -> None:
        for problem in (each for name in freed for each in modules.problems(future, run, name)):
            raise ProvisionError(f"node_tuning_modules: {problem}")

    freed = [name for name in spec.modules if name in blocked_modules.blocked(future)]
    actions = [
        *modprobe_file.actions(future, run, lines),
        *([Action(check_freed_modules)] if freed else []),
        *blocking.actions,
        *options.actions,
        *blocked_modules.unblocking(future, run, blocked, loaded_anyway=spec.modules),
        *modules.actions(future, run, spec.modules),
    ]
    return Plan(actions, warnings=[*blocking.warnings, *options.warnings])


def _why_containerd_restarts(spec: Spec, node: Node) -> str:
    """Return a reason if containerd may have started without a module that is now unblocked.

    containerd looks for the module of its snapshotter only when it starts.
    """
    freed = set(blocked_modules.blocked(node.root)).difference(spec.blocked_modules)
    needed = freed.intersection(module_needs.of_runtime(node.runtime)) if freed else ()
    lacking = [name for name in needed if not modules.is_loaded(node.root, name)]
    return f"{some(sorted(lacking))} is no longer blocked" if lacking else ""


def _reserved_at_boot(node: Node, pages: Mapping[int, int]) -> list[int]:
    """Return the sizes that take kernel arguments: those that have them, and those that the kernel could not give."""
    held = arguments.huge_pages(kernel_arguments.last_wanted(node, "node_tuning"))
    short = hugepages.found_short(node.root) if node.options.reboot == "needed" else {}
    sizes = [size for size, count in pages.items() if count and (size in held or count >= short.get(size, count + 1))]
    return sorted(sizes, reverse=True)


def _that_can_be_set(given: Mapping[str, str], root: Root) -> dict[str, str]:
    """Leave out a key with a dash before it if the kernel lacks it. That of an interface waits for the interface."""
    values = {}
    for key, value in given.items():
        name = key.lstrip("-")
        if key == name or sysctl_keys.OF_AN_INTERFACE.fullmatch(name):
            values[key] = value
        elif sysctl_keys.current(root, name) is not None:
            values[name] = value
    return values


def _kubesprays(given: Mapping[str, Any], node: Node, root: Root) -> tuple[InstallersSysctls | None, list[str]]:
    """Return what `additional_sysctl` asks for on this node, and warnings for what we leave."""
    values = given.get("values", {})
    present = {name: sysctl_keys.current(root, name) for name in values}
    lacking = [name for name in values if not sysctl_keys.are_same(name, present[name], values[name])]
    if not (given and node.kubelet.is_known):
        return None, []
    if node.kubelet.layout.name != "kubespray":
        advice = f"Put {some(lacking)} in node_tuning_sysctls for this one."
        return None, [f"{SYSCTLS} counts only on a node that Kubespray installed. {advice}"] if lacking else []
    if "fault" in given:
        raise ProvisionError(given["fault"])
    left = {name for name in values if name.startswith(hugepages.SYSCTL)}
    warnings = [
        f"{name} in {SYSCTLS} is not applied, since the kubelet would not see it. Use node_tuning_hugepages."
        for name in sorted(left.intersection(lacking))
    ]
    left.update(name for name in values if present[name] is None and given["ignores_unknown_keys"])
    return InstallersSysctls(
        SYSCTLS, given["file"], {name: values[name] for name in values if name not in left}
    ), warnings


def _eviction_threshold(node: Node) -> float:
    """Return the bytes of available memory below which the kubelet evicts pods."""
    settings = node.kubelet.config
    kinds = ({**config.EVICTION_DEFAULTS, **(settings.get("evictionHard") or {})}, settings.get("evictionSoft") or {})
    return max(threshold(kind.get("memory.available"), proc.memory(node.root, "MemTotal")) for kind in kinds)


def _limits(root: Root) -> dict[str, str]:
    """Return the limits that are too low without our file, now or at boot. None is ever lowered."""
    others = sysctl_keys.at_boot(root.after({_SYSCTL_FILE: None}))
    ours = sysctl_keys.in_file(root, _SYSCTL_FILE)
    wanted = {}
    for name, least in _LEAST.items():
        now = sysctl_keys.current(root, name)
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


def taking_back(alteration: Alteration) -> Spec | None:
    """Return the earlier spec. Of `additional_sysctl`, which Kubespray sets too, it has only what this run alters."""
    root, shared = alteration.node.root, alteration.wants.installers_sysctls
    is_new = not (is_installed(root) or root.exists(_SYSCTL_FILE))
    earlier: Spec | None = alteration.earlier or (Spec() if is_new else None)
    if earlier is None:
        return None
    wanted = shared.values if shared else {}
    now = {name: sysctl_keys.current(root, name) for name in wanted}
    values = {
        name: value for name, value in now.items() if value and not sysctl_keys.are_same(name, value, wanted[name])
    }
    first = earlier.kubespray if alteration.is_repeated else {}
    values.update(first.get("values", {}))
    return earlier._replace(kubespray={**(first or alteration.coming.kubespray), "values": values} if values else {})


PART = Part(Spec, wants, is_installed, taking_back=taking_back)
