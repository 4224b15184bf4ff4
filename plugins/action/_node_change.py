"""Read the variables of the roles kubelet and swap, and render the drop-in."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.variables import Variables, kubelet, swap


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        parts = arguments.pop("parts")
        request: dict[str, object] = {
            "verify_timeout": variables.seconds("kubelet_verify_timeout", default=120, least=20)
        }
        if "kubelet" in parts:
            template = Path(self._find_needle("templates", "drop-in.conf.j2")).read_text(encoding="utf-8")
            request.update(kubelet(variables, template))
        if "swap" in parts:
            request.update(swap(variables))
        return super().module_arguments({**arguments, "_request": packed(request)}, variables)
