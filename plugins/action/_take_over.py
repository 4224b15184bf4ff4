"""Read the variable of the playbook take_over."""

from __future__ import annotations

from typing import Any

from ..module_utils.rules.shapes import texts
from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        dropped = texts(variables.get("kubenode_take_over_drop"), "kubenode_take_over_drop")
        return super().module_arguments({**arguments, "_request": packed(dropped)}, variables)
