"""What an administrator does to NFD's side of the cluster. It all happens on the controller."""

from __future__ import annotations

import os
from typing import Any

from ..plugin_utils.action import Action, Result
from ..plugin_utils.cluster import deploy, manifests, masters, objects
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.variables import Variables


class ActionModule(Action):
    def act(self) -> Result:
        steps = {"deploy": self._deploy, "stop_masters": self._stop_masters, "verdict": self._verdict}
        return steps[self._task.args["step"]](self.variables())

    def _deploy(self, variables: Variables) -> Result:
        self.warnings += spelling.warnings(self.task_vars)
        is_absent = variables["nfd_cluster_state"] == "absent"
        deployment = manifests.deployment(variables, is_absent)
        converge = deploy.absent if is_absent else deploy.present
        return converge(self._connect(variables), deployment, self._task.check_mode)

    def _stop_masters(self, variables: Variables) -> Result:
        if variables["kubenode_take_over_master_stopped"]:
            return {"skipped": True, "msg": "kubenode_take_over_master_stopped is true."}
        timeout = manifests.timeout(variables)
        return masters.stop(self._connect(variables), timeout, self._task.check_mode)

    def _verdict(self, variables: Variables) -> Result:
        return masters.verdict(self._connect(variables))

    def _connect(self, variables: Variables) -> objects.Objects:
        paths = variables["kubenode_kubeconfig"] or os.environ.get("KUBECONFIG") or "~/.kube/config"
        variables.raise_problems()
        # The keyword `environment` may name a proxy, or serve the kubeconfig's plugin. The task has its own process.
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        os.environ.update({name: str(value) for name, value in environment.items()})
        return objects.connect(os.path.abspath(os.path.expanduser(paths.partition(os.pathsep)[0])))
