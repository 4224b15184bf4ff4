"""Build the zipapp on the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils.host.payload import pack
from ..plugin_utils import archive
from ..plugin_utils.action import CheckedAction
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        return {**arguments, "_archive": pack(archive.worker())}
