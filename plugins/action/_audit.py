"""Read every role's variables, to compare the node with."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import ModuleAction
from ..plugin_utils.answer import BEFORE_HOOK
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.request import ROLES, Request


class ActionModule(ModuleAction):
    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        self.warnings += spelling.warnings(self.task_vars)
        variables = self.variables()
        expected_gpus = variables.number("kubenode_expected_gpus", 0, 9999)
        request = Request(variables, ROLES)
        options = request.module_options(assumes_drained=BEFORE_HOOK in request.hooks)
        return super().module_options({**options, "expected_gpus": expected_gpus})
