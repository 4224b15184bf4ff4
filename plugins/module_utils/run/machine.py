"""The machine that a module runs on."""

from __future__ import annotations

import os
import sys
from typing import Mapping, NamedTuple

from ..host.commands import Runner
from ..host.root import Root
from ..resources.node import Node
from . import secrecy
from .catalog import NodeSpec


class Machine(NamedTuple):
    root: Root
    run: Runner
    interpreter: str

    def look(self, spec: NodeSpec, supplies: Mapping[str, str], is_drained: bool = False) -> Node:
        secrecy.learn(self.root, spec)
        return Node(self.root, self.run, spec.options, self.interpreter, supplies, is_drained)

    @classmethod
    def here(cls, run: Runner) -> Machine:
        return cls(Root().live(run), run, _lasting_name(sys.executable))


def _lasting_name(interpreter: str) -> str:
    """Return the name of this Python that outlasts an upgrade of the system: python3, and not python3.11."""
    general = os.path.join(os.path.dirname(interpreter), "python3")
    return general if os.path.exists(general) and os.path.samefile(general, interpreter) else interpreter
