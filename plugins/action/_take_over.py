"""Read the variable of the playbook take_over."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import ModuleAction


class ActionModule(ModuleAction):
    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        variables = self.variables()
        dropped = variables["kubenode_take_over_drop"]
        variables.raise_problems()
        return super().module_options({"drop": dropped or []})
