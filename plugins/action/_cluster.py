"""Read the variables of the role nfd_cluster, or pass on a step of the playbook take_over."""

from __future__ import annotations

from typing import Any

from ..plugin_utils import nfd_cluster
from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        step = arguments.pop("step", None)
        request = {
            **({"step": step} if step else nfd_cluster.request(variables)),
            "kubeconfig": variables.get("kubenode_kubeconfig"),
            "timeout": variables.seconds("nfd_cluster_timeout", default=300, least=1),
        }
        return super().module_arguments({**arguments, "_request": packed(request)}, variables)
