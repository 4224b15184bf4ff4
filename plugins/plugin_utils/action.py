"""The base of our action plugins: check on the controller, then run the module of the same name."""

from __future__ import annotations

import json
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import normal

from ..module_utils.host.errors import ProvisionError
from ..module_utils.host.payload import pack
from . import archive
from .variables import Variables, plain


class CheckedAction(normal.ActionModule):  # type: ignore[misc]
    fails_if_lost = False
    """A play goes on without an unreachable host, and cannot rescue it. One that we were changing has to fail."""

    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        """Return the module's options, or raise ProvisionError."""
        return {**arguments, "_libraries": pack(archive.libraries())}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        known, given = task_vars or {}, self._task.args

        def lookup(name: str) -> Any:
            # Passing a variable as "{{ name }}" would turn its numbers and dates into text on ansible-core 2.18.
            try:
                return plain(self._templar.template(known[name])) if name in known else None
            except AnsibleError as error:
                if name not in ("nfd_worker_rules", "nfd_worker_config"):
                    raise
                raise ProvisionError(
                    f"{name} cannot be read: {str(error).rstrip('.')}. If it holds a labelsTemplate or varsTemplate, "
                    "Ansible took that for Jinja: put !unsafe before it."
                ) from None

        result: dict[str, Any]
        try:
            self._task.args = self.module_arguments(plain(given), Variables(lookup))
            result = super().run(tmp, task_vars)
        except ProvisionError as error:
            result = {"failed": True, "msg": f"{error} Nothing was changed."}
        except AnsibleConnectionFailure as error:
            if self._task.check_mode or not self.fails_if_lost:
                raise
            advice = "The node finishes or undoes a change by itself. Run again once it is back."
            result = {"failed": True, "msg": f"The connection was lost: {str(error).strip().rstrip('.')}. {advice}"}
        finally:
            self._task.args = given
        if result.get("failed") and "msg" in result:
            result["msg"] = f"{known.get('inventory_hostname')}: {result['msg']}"
        return result


def packed(request: object) -> str:
    return pack(json.dumps(request).encode())
