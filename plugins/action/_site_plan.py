"""Read every role's variables, for the one module run that plans a node."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.role_requests import whole_node
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        request = {**whole_node(variables), "facts": variables.flag("kubenode_gather_facts") is not False}
        return super().module_arguments({**arguments, "_request": packed(request)}, variables)
