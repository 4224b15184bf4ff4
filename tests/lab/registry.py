"""Pods that each pull an image of their own from a slow registry on their node."""

from __future__ import annotations

import json
import uuid
from pathlib import Path

from .admin import Admin
from .node import Node
from .support import wait_for


class SlowRegistry:
    def __init__(self, admin: Admin, node: Node) -> None:
        self._admin, self._node = admin, node
        self._pods: list[str] = []
        node.write("/opt/registry.py", Path(__file__).with_name("guest").joinpath("registry.py").read_text())
        node.run("systemctl is-active registry || systemd-run --unit=registry python3 /opt/registry.py")
        wait_for("the registry", lambda: node.run("ss -Hltn sport = 5000"), interval=1)

    def call(self, path: str) -> dict[str, int]:
        return dict(json.loads(self._node.run(f"busybox wget -qO- 127.0.0.1:5000/{path}")))

    def queue_pulls(self, count: int) -> None:
        """Return once the kubelet wants every image. The registry holds them all back until /pace."""
        self.call("hold")
        self._pods = [f"pull-{uuid.uuid4().hex[:8]}" for _ in range(count)]
        for name in self._pods:
            container = {"name": "main", "image": f"127.0.0.1:5000/{name}:1"}
            self._admin.create_pod(name, containers=[container], nodeName=self._node.name)
        wait_for("every pod to ask for its image", lambda: self._with_event("Pulling") == count, 180, 0.5)

    def finish(self, seconds_each: int) -> None:
        self.call(f"pace/{seconds_each}")
        wait_for("every image", lambda: self._with_event("Pulled") == len(self._pods), 240, 0.2)

    def delete_pods(self) -> None:
        for name in self._pods:
            self._admin.delete_pod(name)

    def _with_event(self, reason: str) -> int:
        events = self._admin.call("GET", f"/api/v1/namespaces/default/events?fieldSelector=reason%3D{reason}")["items"]
        return len({event["involvedObject"]["name"] for event in events} & set(self._pods))
