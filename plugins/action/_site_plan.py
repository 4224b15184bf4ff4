"""Read the variables of every role, for the one module run that plans a node."""

from __future__ import annotations

from typing import Any

from ..module_utils.worker.service import digest
from ..plugin_utils import archive
from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.variables import Variables, label_files, node_change, worker_config


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        request = {
            "files": label_files(variables),
            "node": node_change(variables, ("kubelet", "swap"), planning=True),
            "config": worker_config(variables),
            "archive_digest": digest(archive.worker()),
            "is_control_plane": "kube_control_plane" in (variables.get("group_names") or []),
        }
        return super().module_arguments({**arguments, "_request": packed(request)}, variables)
