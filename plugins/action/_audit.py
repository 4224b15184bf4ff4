"""Read every role's variables, to compare the node with."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.audit import cis
from ..module_utils.audit.findings import Finding, drift, unchecked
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
        self._unchecked: list[Finding] = []
        asked = self._asked()
        self._request = self._readable_request()
        options = self._request.module_options(assumes_drained=BEFORE_HOOK in self._request.hooks)
        return {**options, **asked, "_code": archive.CODE}

    def act(self) -> Result:
        try:
            result = super().act()
        except AnsibleConnectionFailure as error:
            result = {"unreachable": True, "msg": str(error)}
        told = result.get("audit", {}).pop("for_controller", None)
        if told:
            result["audit"]["findings"] += self._of_controllers_half(told, result["audit"]["findings"])
        bad_values = self.secrets_of_a_failure().hide([each.to_json() for each in self._unchecked])
        return {**result, "bad_values": bad_values, "has_settings": wrong_inventory.has_settings(self.task_vars)}

    def _readable_request(self) -> Request:
        """Return the request for each role whose variables are right."""
        with contextlib.suppress(ProvisionError):
            return Request(self.variables(), ROLES)
        readable = []
        for role in ROLES:
            with self._noting(f"role {role}"):
                Request(self.variables(), [role])
                readable.append(role)
        return Request(self.variables(), readable)

    def _asked(self) -> dict[str, Any]:
        """Return the module's options for the checks that the user has asked for. A bad one leaves only itself out."""
        asked = {}
        for option, read in (("expected_gpus", _expected_gpus), ("cis_skips", _cis_skips), ("upgrade_to", _release)):
            with self._noting("inventory"):
                variables = self.variables()
                value = read(variables)
                variables.raise_problems()
                asked[option] = value
        return asked

    @contextlib.contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        """Make a finding of a bad value, unless an earlier one has it, so that the node is still looked at."""
        try:
            yield
        except ProvisionError as error:
            if not any(str(error) in each.problem for each in self._unchecked):
                self._unchecked.append(unchecked(what, error))

    def _of_controllers_half(self, told: dict[str, Any], others: list[dict[str, Any]]) -> list[dict[str, Any]]:
        try:
            answer = self.do_controllers_half(self._request, told, dry_run=True)
        except ProvisionError as error:
            return [unchecked("labels and taints of node_admin", error).to_json()]
        is_managed = all(finding["kind"] != "unmanaged" for finding in others)
        return [drift(answer.changes, is_managed).to_json()] if answer.changed else []


def _expected_gpus(variables: Variables) -> int | None:
    return variables.number("kubenode_expected_gpus", 0, 9999)


def _cis_skips(variables: Variables) -> list[str] | None:
    skips = variables["kubenode_audit_cis_skip"] or []
    for check in set(skips) - set(cis.CHECKS):
        variables.problems.append(f"kubenode_audit_cis_skip has {check!r}. {suggestion(check, cis.CHECKS)}")
    return skips if variables["kubenode_audit_cis"] else None


def _release(variables: Variables) -> list[int]:
    given = variables["kubenode_audit_upgrade_to"]
    numbers = re.fullmatch(r"v?(1)\.(\d\d)(\.\d+\S*)?", str(given).strip())
    if given is not None and not numbers:
        variables.problems.append(
            f'kubenode_audit_upgrade_to is {quoted(given)}. Give a version in quotes, such as "1.35".'
        )
    return [int(numbers[1]), int(numbers[2])] if numbers else []
