"""A Deployment with a budget and a Service, which has to keep answering through a rollout."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from .cluster import Cluster
from .container_images import POD_IMAGE
from .support import run, wait_for

_WEB = {"app": "web"}
_ADDRESS = "10.96.0.80"


def _objects() -> list[dict[str, object]]:
    # It serves on for a moment after it is told to end, as a pod has to until kube-proxy has heard of that.
    script = "trap '/busybox sleep 10; exit' TERM; /busybox httpd -f -p 80 -h / & wait"
    container = {
        "name": "main",
        "image": POD_IMAGE,
        "command": ["/busybox", "sh", "-c", script],
        "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 2, "timeoutSeconds": 10},
    }
    pod = {"metadata": {"labels": _WEB}, "spec": {"containers": [container], "automountServiceAccountToken": False}}
    specs = {
        ("apps/v1", "Deployment"): {"replicas": 2, "selector": {"matchLabels": _WEB}, "template": pod},
        ("policy/v1", "PodDisruptionBudget"): {"minAvailable": 1, "selector": {"matchLabels": _WEB}},
        ("v1", "Service"): {"clusterIP": _ADDRESS, "selector": _WEB, "ports": [{"port": 80}]},
    }
    metadata = {"name": "web", "namespace": "default"}
    return [{"apiVersion": key[0], "kind": key[1], "metadata": metadata, "spec": spec} for key, spec in specs.items()]


def _on_gateway(lab: Cluster, command: str) -> str:
    return run(
        "nsenter", f"--target={lab.gateway_pid}", "--user", "--net", "--preserve-credentials", "sh", "-c", command
    )


def _answers(lab: Cluster) -> bool:
    """Return whether the Service answers a client on the lab's gateway."""
    ask = (
        f"printf 'HEAD /busybox HTTP/1.0\\r\\n\\r\\n' | socat -t 10 - TCP:{_ADDRESS}:80,connect-timeout=10 | head -n 1"
    )
    return "200 OK" in _on_gateway(lab, ask)


@contextlib.contextmanager
def serving(lab: Cluster) -> Iterator[list[bool]]:
    """Start the workload, and give a list that gets the outcome of a request to its Service twice a second."""
    lab.admin.create(*_objects())
    _on_gateway(lab, f"ip route add {_ADDRESS} dev br0")
    wait_for("the Service to answer", lambda: _answers(lab), 120, 1)
    outcomes: list[bool] = []
    is_over = threading.Event()

    def ask() -> None:
        while not is_over.wait(0.5):
            outcomes.append(_answers(lab))

    thread = threading.Thread(target=ask)
    thread.start()
    try:
        yield outcomes
    finally:
        is_over.set()
        thread.join()
