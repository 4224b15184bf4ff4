"""How a node differs from the settings that it was last given."""

from __future__ import annotations

from ..host.errors import ProvisionError, Refusals
from ..resources import kernel_arguments, owners
from ..resources.node import Node
from . import run_record, stored_specs
from .asking import ask_parts
from .catalog import PARTS, NodeSpec

REFUSAL = "refusal"


def of(node: Node) -> dict[str, str]:
    """Return the lines of the plan that would restore those settings, by what each is about.

    Labels are left out: some are meant to end with a boot. If the plan is refused, that has the key `REFUSAL`.
    """
    asked = run_record.load(node.root).asked
    names = [name for name, part in PARTS.items() if not (part.is_only_labels or part.for_controller)]
    stored = {name: stored_specs.read(name, asked.get(name)) for name in names}
    spec = NodeSpec({name: each for name, each in stored.items() if each is not None}, node.options)
    if not spec.parts:
        return {}
    now = Node(node.root, node.run, node.options, node.interpreter, {}, is_drained=True)
    now.unproven_boot = None
    refusals = Refusals()
    try:
        wanted = ask_parts(spec, now, refusals)
        command_line = kernel_arguments.CommandLine(now, wanted)
        lines = owners.plan(now, wanted, refusals, now.evidence).plan.changes()
        lines += [command_line.line()] if command_line.needs_boot else []
    except ProvisionError as error:
        return {REFUSAL: str(error)}
    return {each.what: each.without(node.root.secrets).line() for each in lines}
