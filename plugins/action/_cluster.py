"""Read the variables of the role nfd_cluster, or pass on a step of the playbook take_over."""

from __future__ import annotations

import os
from typing import Any

from ..plugin_utils import nfd_cluster
from ..plugin_utils.action import CheckedAction, packed
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        step = arguments.pop("step", None)
        # The module runs in another folder than the user's.
        paths = str(variables.get("kubenode_kubeconfig") or os.environ.get("KUBECONFIG") or "~/.kube/config")
        request = {
            **({"step": step} if step else nfd_cluster.request(variables)),
            "kubeconfig": os.path.abspath(os.path.expanduser(paths.partition(os.pathsep)[0])),
            "timeout": variables.seconds("nfd_cluster_timeout", default=300, least=1),
        }
        return super().module_arguments({**arguments, "_request": packed(request)}, variables)
