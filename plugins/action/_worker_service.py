"""Read the variables of the role nfd_worker, and build the zipapp."""

from __future__ import annotations

from typing import Any

from ..module_utils.host.payload import pack
from ..plugin_utils import archive
from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.role_requests import worker_config
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    fails_if_lost = True

    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        pruning = arguments.pop("prune", False)
        config = None if pruning else worker_config(variables)
        request = {"state": "pruned" if pruning else "absent" if config is None else "present", "config": config}
        program = {} if config is None else {"_archive": pack(archive.worker())}
        return super().module_arguments({**arguments, "_request": packed(request), **program}, variables)
