"""Read every role's variables, to compare the node with."""

from __future__ import annotations

import re
from typing import Any

from ..module_utils.audit import cis
from ..module_utils.audit.findings import drift, unchecked
from ..module_utils.host.errors import ProvisionError, quoted, suggestion
from ..module_utils.host.secrets import Secrets
from ..module_utils.run.hooks import BEFORE_HOOK
from ..plugin_utils import archive
from ..plugin_utils.action import ModuleAction, Result
from ..plugin_utils.cluster_action import ClusterAction
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.request import ROLES, Request
from ..plugin_utils.inputs.variables import Variables
from ..plugin_utils.rollout import wrong_inventory


class ActionModule(ModuleAction, ClusterAction):
    def secrets(self) -> Secrets:
        """Return all of the host's vaulted texts, also those that this task has not used.

        A report is passed around, and much of it comes from elsewhere than our variables.
        """
        return Secrets(self.vaulted)

    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        self.warnings += spelling.warnings(self.task_vars)
        variables = self.variables()
        expected_gpus = variables.number("kubenode_expected_gpus", 0, 9999)
        skips = variables["kubenode_audit_cis_skip"] or []
        for check in set(skips) - set(cis.CHECKS):
            variables.problems.append(f"kubenode_audit_cis_skip has {check!r}. {suggestion(check, cis.CHECKS)}")
        cis_skips = skips if variables["kubenode_audit_cis"] else None
        upgrade_to = _release(variables)
        self._request = Request(variables, ROLES)
        options = self._request.module_options(assumes_drained=BEFORE_HOOK in self._request.hooks)
        asked = {"expected_gpus": expected_gpus, "cis_skips": cis_skips, "upgrade_to": upgrade_to}
        return {**options, **asked, "_code": archive.CODE}

    def act(self) -> Result:
        result = super().act()
        told = result.get("audit", {}).pop("for_controller", None)
        if told:
            result["audit"]["findings"] += self._of_controllers_half(told, result["audit"]["findings"])
        return {**result, "has_settings": wrong_inventory.has_settings(self.task_vars)}

    def _of_controllers_half(self, told: dict[str, Any], others: list[dict[str, Any]]) -> list[dict[str, Any]]:
        try:
            answer = self.do_controllers_half(self._request, told, dry_run=True)
        except ProvisionError as error:
            return [unchecked("labels and taints of node_admin", error).to_json()]
        is_managed = all(finding["kind"] != "unmanaged" for finding in others)
        return [drift(answer.changes, is_managed).to_json()] if answer.changed else []


def _release(variables: Variables) -> list[int]:
    given = variables["kubenode_audit_upgrade_to"]
    numbers = re.fullmatch(r"v?(1)\.(\d\d)(\.\d+\S*)?", str(given).strip())
    if given is not None and not numbers:
        variables.problems.append(
            f'kubenode_audit_upgrade_to is {quoted(given)}. Give a version in quotes, such as "1.35".'
        )
    return [int(numbers[1]), int(numbers[2])] if numbers else []
