"""Read every role's variables, to compare the node with."""

from __future__ import annotations

from typing import Any

from ..module_utils.audit import cis
from ..module_utils.audit.findings import drift, unchecked
from ..module_utils.host.errors import ProvisionError, suggestion
from ..module_utils.host.secrets import Secrets
from ..module_utils.run.hooks import BEFORE_HOOK
from ..plugin_utils.action import ModuleAction, Result
from ..plugin_utils.cluster_action import ClusterAction
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.request import ROLES, Request


class ActionModule(ModuleAction, ClusterAction):
    def secrets(self) -> Secrets:
        """A report is passed around, and has much that came from elsewhere than our variables."""
        return Secrets(self.vaulted)

    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        self.warnings += spelling.warnings(self.task_vars)
        variables = self.variables()
        expected_gpus = variables.number("kubenode_expected_gpus", 0, 9999)
        skips = variables["kubenode_audit_cis_skip"] or []
        for check in set(skips) - set(cis.CHECKS):
            variables.problems.append(f"kubenode_audit_cis_skip has {check!r}. {suggestion(check, cis.CHECKS)}")
        cis_skips = skips if variables["kubenode_audit_cis"] else None
        self._request = Request(variables, ROLES)
        options = self._request.module_options(assumes_drained=BEFORE_HOOK in self._request.hooks)
        return super().module_options({**options, "expected_gpus": expected_gpus, "cis_skips": cis_skips})

    def act(self) -> Result:
        result = super().act()
        told = result.get("audit", {}).pop("for_controller", None)
        if told:
            result["audit"]["findings"] += self._of_controllers_half(told)
        return result

    def _of_controllers_half(self, told: dict[str, Any]) -> list[dict[str, str]]:
        try:
            answer = self.do_controllers_half(self._request, told, dry_run=True)
        except ProvisionError as error:
            return [unchecked("labels and taints of node_admin", error)._asdict()]
        return [drift(answer.changes)._asdict()] if answer.changed else []
