"""Read the variables of the roles kubelet and swap, and render the drop-in."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.role_requests import node_change
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    fails_if_lost = True

    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        request = node_change(variables, arguments.pop("parts"), planning=bool(self._task.check_mode))
        return super().module_arguments({**arguments, "_request": packed(request)}, variables)
