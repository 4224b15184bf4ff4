"""The base of our action plugins: check on the controller, then run the module of the same name."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping
from typing import Any

from ansible.plugins.action import normal

from ..module_utils.host.errors import ProvisionError
from ..module_utils.host.payload import pack
from . import archive
from .variables import Variables


class CheckedAction(normal.ActionModule):  # type: ignore[misc]
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        """Return the module's options, or raise ProvisionError."""
        return {**arguments, "_libraries": pack(archive.libraries())}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        known, given = task_vars or {}, self._task.args

        def lookup(name: str) -> Any:
            # Passing a variable as "{{ name }}" would turn its numbers and dates into text on ansible-core 2.18.
            return _plain(self._templar.template(known[name])) if name in known else None

        result: dict[str, Any]
        try:
            self._task.args = self.module_arguments(_plain(given), Variables(lookup))
            result = super().run(tmp, task_vars)
        except ProvisionError as error:
            result = {"failed": True, "msg": f"{error} Nothing was changed."}
        finally:
            self._task.args = given
        if result.get("failed") and "msg" in result:
            result["msg"] = f"{known.get('inventory_hostname')}: {result['msg']}"
        return result


def packed(request: object) -> str:
    return pack(json.dumps(request).encode())


def _plain(value: object) -> Any:
    """Strip Ansible's own types, and open vaulted text."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, (bool, datetime.date)):
        return value
    if isinstance(value, (int, float)):
        return value + 0
    return "".join(str(value))
