class Pods:
    """Running pods, in a namespace of the test's own. With no grace period, an evicted one goes at once."""

    def __init__(self, node):
        self._node = node
        self._path = f"/api/v1/namespaces/{node.name}/pods"
        node.admin.call("POST", "/api/v1/namespaces", {"metadata": {"name": node.name}})
        node.admin.call("POST", f"/api/v1/namespaces/{node.name}/serviceaccounts", {"metadata": {"name": "default"}})

    def add(self, name, owner="ReplicaSet", gpus=0, annotations=None, **spec):
        owners = [{"apiVersion": "apps/v1", "kind": owner, "name": name, "uid": "1", "controller": True}]
        metadata = {"name": name, "labels": {"app": name}, "ownerReferences": owners if owner else []}
        metadata["annotations"] = annotations
        container = {"name": "a", "image": "a", "resources": {"limits": {"nvidia.com/gpu": gpus} if gpus else {}}}
        spec.update(nodeName=self._node.name, terminationGracePeriodSeconds=0, containers=[container])
        self._node.admin.call("POST", self._path, {"metadata": metadata, "spec": spec})
        self.set_ready(name, True)

    def set_ready(self, name, is_ready):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
        self._node.admin.call("PATCH", f"{self._path}/{name}/status", {"status": status})

    def delete(self, name):
        self._node.admin.call("DELETE", f"{self._path}/{name}")

    def protect(self, name, may_go=0):
        """Give a pod a disruption budget, with the status that its controller would write."""
        budgets = f"/apis/policy/v1/namespaces/{self._node.name}/poddisruptionbudgets"
        if not self._node.admin.call("GET", f"{budgets}/{name}"):
            spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": name}}}
            self._node.admin.call("POST", budgets, {"metadata": {"name": name}, "spec": spec})
        healthy = {"currentHealthy": 1 + may_go, "desiredHealthy": 1, "expectedPods": 1 + may_go}
        status = {"observedGeneration": 1, "disruptionsAllowed": may_go, **healthy}
        self._node.admin.call("PATCH", f"{budgets}/{name}/status", {"status": status})

    def names(self):
        return [pod["metadata"]["name"] for pod in self._node.admin.call("GET", self._path)["items"]]
