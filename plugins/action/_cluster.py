"""What an administrator does to NFD's side of the cluster. It all happens on the controller."""

from __future__ import annotations

from ..plugin_utils.action import Result, shown
from ..plugin_utils.cluster import deploy, manifests, masters
from ..plugin_utils.cluster.objects import Objects
from ..plugin_utils.cluster_action import ClusterAction
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.variables import Variables, plain


class ActionModule(ClusterAction):
    def act(self) -> Result:
        steps = {"deploy": self._deploy, "stop_masters": self._stop_masters, "verdict": self._verdict}
        return steps[self._task.args["step"]](self.variables())

    def _deploy(self, variables: Variables) -> Result:
        self.warnings += spelling.warnings(self.task_vars)
        is_absent = variables["nfd_cluster_state"] == "absent"
        deployment = manifests.deployment(variables, is_absent)
        converge = deploy.absent if is_absent else deploy.present
        return converge(self.connect(variables), deployment, self._task.check_mode)

    def _stop_masters(self, variables: Variables) -> Result:
        if variables["kubenode_take_over_master_stopped"]:
            return {"skipped": True, "msg": "kubenode_take_over_master_stopped is true."}
        timeout = manifests.timeout(variables)
        objects = self._cluster_of_hosts(variables)
        self.warnings += masters.without_successor(objects)
        return masters.stop(objects, timeout, self._task.check_mode)

    def _verdict(self, variables: Variables) -> Result:
        return shown([str(masters.verdict(self._cluster_of_hosts(variables))["msg"])])

    def _cluster_of_hosts(self, variables: Variables) -> Objects:
        objects = self.connect(variables)
        for host in self.task_vars["ansible_play_hosts"]:
            objects.node(**plain(self.task_vars["hostvars"][host]["__kubenode_checked"]["node"]))
        return objects
