"""The bases of our action plugins."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase, normal

from ..module_utils.host.errors import ChangeError, ProvisionError
from ..module_utils.host.secrets import Secrets
from . import archive, console
from .ansible_private.output import ALWAYS_PRINTED
from .inputs import vaulted
from .inputs.variables import Variables, plain
from .inputs.vaulted import Vaulted

Result = dict[str, Any]
_TEXTS = ("msg", "warnings", "changes", "checks", "lines", "audit")
_TEMPLATE_HOLDERS = ("nfd_worker_rules", "nfd_worker_config")


class BaseAction(ActionBase):  # type: ignore[misc]
    """Turns our errors into a failure that names the host, and hides what was vaulted in all that a task says."""

    task_vars: dict[str, Any]
    warnings: list[str]

    def act(self) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        self.task_vars = task_vars or {}
        self.warnings = []
        self._read: dict[str, Any] = {}
        result: Result = ActionBase.run(self, tmp, task_vars)
        try:
            result.update(self.act())
        except ChangeError as error:
            result.update(failed=True, msg=str(error))
        except ProvisionError as error:
            result.update(failed=True, msg=f"{error} Nothing was changed.")
        if result.get("failed") and "msg" in result:
            result["msg"] = f"{self.host}: {result['msg']}"
        if self.warnings:
            result["warnings"] = [*result.get("warnings", []), *self.warnings]
        secrets = self.secrets_of_a_failure() if result.get("failed") else self.secrets()
        if result.get("diff"):
            diff = result["diff"]
            result["diff"] = list(map(secrets.hide_in_diff, diff)) if isinstance(diff, list) else secrets.hide(diff)
        result.update({key: secrets.hide(result[key]) for key in _TEXTS if key in result})
        console.show(result)
        return result

    @cached_property
    def _origins(self) -> Vaulted:
        return Vaulted(self.task_vars, self._loader)

    @property
    def vaulted(self) -> set[str]:
        return self._origins.texts

    def secrets(self) -> Secrets:
        """Return the vaulted texts that this task has used so far. Any other could only garble our words."""
        return Secrets(vaulted.within([*self._read.values(), plain(self._task.args)], self.vaulted))

    def secrets_of_a_failure(self) -> Secrets:
        """Return the texts to hide in a failure: every vaulted one, and each value whose key marks it as a secret.

        A failure may quote anything, such as a variable that a template could not use, or a password in the wrong
        place.
        """
        given = [*self._read.values(), plain(self._task.args)]
        return Secrets([*self.vaulted, *vaulted.by_their_keys(given)])

    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    def variables(self) -> Variables:
        """Return the host's variables, which are read here and not passed in by the task.

        From a task's "{{ name }}", ansible-core 2.18 makes text of a mapping that holds a date.
        """
        return Variables(self._variable, self.vaulted, self.task_vars)

    def _variable(self, name: str) -> Any:
        try:
            self._read[name] = plain(self._templar.template(self.task_vars[name])) if name in self.task_vars else None
        except AnsibleError as error:
            advice = "Check its Jinja, and the variables that it uses."
            if name.startswith(_TEMPLATE_HOLDERS):
                advice = (
                    "If it holds a labelsTemplate or varsTemplate, Ansible took that for Jinja: put !unsafe before it."
                )
            raise ProvisionError(f"{name} cannot be read: {str(error).rstrip('.')}. {advice}") from None
        self._origins.learn(self.task_vars.get(name), self._read[name])
        return self._read[name]


class ModuleAction(BaseAction, normal.ActionModule):  # type: ignore[misc]
    """Runs the module of the same name, and sends PyYAML along, which the node may lack."""

    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        return {**given, "_libraries": archive.LIBRARIES}

    def act(self) -> Result:
        given = self._task.args
        try:
            self._task.args = self.module_options(plain(given))
            return dict(normal.ActionModule.run(self, None, self.task_vars))
        finally:
            self._task.args = given


def shown(lines: list[str], is_plain: bool = False) -> Result:
    """Return a result that Ansible prints, as it does that of `debug`. Plain lines have no host before them."""
    return {"msg": lines, ALWAYS_PRINTED: True, console.PLAIN: is_plain}
