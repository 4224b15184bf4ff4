"""Leave out each item that `site` would refuse on this node, by asking its planner."""

from __future__ import annotations

from typing import Any, Callable, Sequence

from ..host.errors import ProvisionError
from ..parts import image_pulls, node_boot, node_tuning
from ..resources.node import Node
from ..run import planner
from ..run.catalog import NodeSpec
from . import mirrors
from .item import Item


def vetted(node: Node, items: Sequence[Item]) -> list[Item]:
    refusals: dict[int, str] = {}
    for part, as_spec in _SPECS.items():
        own = {place: item for place, item in enumerate(items) if item.variable.startswith(part) and not item.why_not}

        def refusal(chosen: Sequence[Item], part: str = part, as_spec: Callable[..., Any] = as_spec) -> str:
            try:
                planner.make(NodeSpec({part: as_spec(chosen)}, node.options), node)
            except ProvisionError as error:
                return f"`site` would refuse it: {error}"
            return ""

        # A node that refuses even an empty spec has a fault of its own.
        if own and refusal(list(own.values())) and not refusal([]):
            accepted: list[Item] = []
            for place, item in own.items():
                refusals[place] = refusal([*accepted, item])
                accepted += [] if refusals[place] else [item]
    return [item.left_out(refusals.get(place, "")) for place, item in enumerate(items)]


def _values(items: Sequence[Item], variable: str) -> dict[str, Any]:
    return {item.key: item.value for item in items if item.variable == variable}


def _tuning(items: Sequence[Item]) -> node_tuning.Spec:
    options: dict[str, dict[str, str]] = {}
    for item in (item for item in items if item.variable == "node_tuning_module_options"):
        options.setdefault(item.key, {}).update(item.value)
    return node_tuning.Spec(
        sysctls=_values(items, "node_tuning_sysctls"),
        modules=list(_values(items, "node_tuning_modules")),
        blocked_modules=list(_values(items, "node_tuning_blocked_modules")),
        module_options=options,
        hugepages=_values(items, "node_tuning_hugepages"),
        transparent_hugepages=_values(items, "node_tuning_transparent_hugepages").get(""),
    )


def _boot(items: Sequence[Item]) -> node_boot.Spec:
    return node_boot.Spec([word for item in items for word in item.value])


def _pulls(items: Sequence[Item]) -> image_pulls.Spec:
    found = {name: list(map(mirrors.as_spec, listed)) for name, listed in _values(items, mirrors.VARIABLE).items()}
    return image_pulls.Spec(mirrors=found, may_adopt=list(found))


_SPECS: dict[str, Callable[[Sequence[Item]], Any]] = {"node_tuning": _tuning, "node_boot": _boot, "image_pulls": _pulls}
