"""Read every role's variables, to compare the node with."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.role_requests import whole_node
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        request = {**whole_node(variables), "expected_gpus": variables.number("kubenode_expected_gpus", most=9999)}
        return super().module_arguments({**arguments, "_request": packed(request)}, variables)
