"""Read what people have set on one node."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils.capture import masking
from ..module_utils.capture.item import SECRET, Item
from ..module_utils.host.errors import ProvisionError
from ..module_utils.host.secrets import Secrets
from ..module_utils.kubespray import table
from ..plugin_utils import archive
from ..plugin_utils.action import ModuleAction, Result
from ..plugin_utils.inputs import kubespray, mirrors
from ..plugin_utils.inputs.argument_specs import VARIABLES
from ..plugin_utils.inputs.request import ROLES, Request
from ..plugin_utils.inputs.variables import Variables
from ..plugin_utils.rollout.state import Run


class ActionModule(ModuleAction):
    @property
    def _salt(self) -> str:
        return Run.of_playbook().scope.get().salt

    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        variables = self.variables()
        sysctls = kubespray.sysctls(variables)
        kubesprays = {
            "sysctl_file": str(variables.raw("sysctl_file_path") or table.SYSCTL_FILE),
            "sysctls": list(sysctls.get("values", ())),
            "registries": [each["prefix"] for each in mirrors.of_kubespray(variables).get("registries", ())],
        }
        asked = json.dumps({"kubesprays": kubesprays, "salt": self._salt})
        return {**Request(variables, []).module_options(), "given": asked, "_code": archive.CODE}

    def act(self) -> Result:
        result = super().act()
        if "found" in result:
            salt, vaulted = self._salt, Secrets(self.vaulted)
            items = [masking.masked(_vetted(Item(*each)), salt, vaulted) for each in json.loads(result["found"])]
            result.update(found=json.dumps(items), defined=[name for name in VARIABLES if name in self.task_vars])
        return result


def _vetted(item: Item) -> Item:
    """Leave an item out if its variable would refuse it."""
    if item.why_not:
        return item
    value = _with_stand_ins(item.value)
    given = {item.variable: {item.key: value} if VARIABLES[item.variable]["type"] == "dict" else value}
    try:
        Request(Variables(given.get), [role for role in ROLES if item.variable.startswith(role)])
    except ProvisionError as error:
        return item.left_out(f"`site` would refuse it: {error}")
    return item


def _with_stand_ins(value: Any) -> Any:
    if isinstance(value, dict):
        return f"{value['beginning']}0" if SECRET in value else {key: _with_stand_ins(value[key]) for key in value}
    return list(map(_with_stand_ins, value)) if isinstance(value, list) else value
