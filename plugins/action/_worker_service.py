"""Read the variables of the role nfd_worker, and build the zipapp."""

from __future__ import annotations

from typing import Any

from ..module_utils.host.payload import pack
from ..plugin_utils import archive
from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.variables import Variables, worker_config


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        config = worker_config(variables)
        if config is None:
            return super().module_arguments({**arguments, "_request": packed(None)}, variables)
        return super().module_arguments(
            {**arguments, "_request": packed(config), "_archive": pack(archive.worker())}, variables
        )
