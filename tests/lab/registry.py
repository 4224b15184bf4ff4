"""Pods that each pull an image of their own from a slow registry on their node."""

from __future__ import annotations

import json
import uuid
from collections.abc import Sequence
from pathlib import Path

from .admin import PODS, Admin
from .node import Node
from .pki import Authority
from .support import wait_for

PLAIN = "127.0.0.1:5000"
COLLECTOR = "http://127.0.0.1:5001"
LOGIN = {PLAIN: {"username": "slow", "password": "secret"}}
SECURE = "https://127.0.0.1:5443"
_UNIT = "[Service]\nExecStart=python3 /opt/registry.py\n"


def new_images(count: int, layers: int = 1, registry: str = PLAIN, kind: str = "app") -> list[str]:
    return [f"{registry}/{kind}-{uuid.uuid4().hex[:8]}-{layers}:1" for _ in range(count)]


class SlowRegistry:
    def __init__(self, admin: Admin, node: Node) -> None:
        self._admin = admin
        self._node = node
        self._pods: list[str] = []
        self.authority = Authority(Path(node.folder))
        folder = Path(node.folder, "notes/registry-ca")
        folder.mkdir(exist_ok=True)
        trusted = Authority(folder)
        node.write("/etc/ssl/certs/lab-registry.pem", trusted.certificate.read_text())
        for name, authority in (("registry", trusted), ("mirror", self.authority)):
            node.write(f"/opt/{name}.pem", authority.issue(name, addresses=("127.0.0.1",)).decode())
        node.write("/opt/registry.py", Path(__file__).with_name("guest").joinpath("registry.py").read_text())
        node.write("/usr/lib/systemd/system/registry.service", _UNIT)
        # Tests compare /etc from before and after, so the link that enables it is not there.
        node.run(
            "cd /usr/lib/systemd/system; ln -sf ../registry.service multi-user.target.wants; systemctl start registry"
        )
        wait_for("the registry", lambda: node.run("ss -Hltn sport = 5000"), interval=0.5)

    def call(self, path: str) -> dict[str, int]:
        return dict(json.loads(self._node.run(f"busybox wget -qO- {PLAIN}/{path}")))

    def create_pods(self, images: Sequence[str], policy: str = "Always", **spec: object) -> None:
        self._pods = [f"pull-{uuid.uuid4().hex[:8]}" for _ in images]
        for name, image in zip(self._pods, images, strict=True):
            containers = [{"name": "main", "image": image, "imagePullPolicy": policy}]
            self._admin.create_pod(name, containers=containers, hostNetwork=True, nodeName=self._node.name, **spec)

    def queue_pulls(self, images: Sequence[str]) -> None:
        """Return once the kubelet wants every image. The registry holds them all back until /pace."""
        self.call("hold")
        self.create_pods(images)
        wait_for("every pod to ask for its image", lambda: self._all_have_event("Pulling"), interval=0.5)

    def finish(self, seconds_each: int) -> None:
        self.call(f"pace/{seconds_each}")
        wait_for("every image", lambda: self._all_have_event("Pulled"), interval=0.2)

    def most_in_flight(self, pulls: int, layers: int = 1) -> int:
        """Ask for one image more than `pulls` at once, and return how many were in flight together."""
        self.queue_pulls(new_images(pulls + 1, layers))
        wait_for("the pulls to begin", lambda: self.call("count")["now"] >= pulls, 120, 1)
        self.finish(seconds_each=1)
        self.delete_pods()
        assert self.call("count")["layers"] == (pulls + 1) * layers
        return self.call("count")["most"]

    def run_pods(self, *images: str, **spec: object) -> None:
        """Run a pod with each image, and end it again."""
        self.create_pods(images, **spec)
        self.wait_until_running()
        self.delete_pods()

    def wait_until_running(self) -> None:
        wait_for("every pod to run", lambda: self._phases() == ["Running"] * len(self._pods), 900, 0.5)

    def delete_pods(self) -> None:
        for name in self._pods:
            self._admin.delete_pod(name)
        wait_for("the pods to go", lambda: not self._phases(), 900, 0.5)

    def _phases(self) -> list[str]:
        pods = self._admin.call("GET", PODS)["items"]
        return [pod["status"]["phase"] for pod in pods if pod["metadata"]["name"] in self._pods]

    def _all_have_event(self, reason: str) -> bool:
        events = self._admin.call("GET", f"/api/v1/namespaces/default/events?fieldSelector=reason%3D{reason}")["items"]
        return {event["involvedObject"]["name"] for event in events} >= set(self._pods)
