"""The cluster as an administrator sees it. It shares no code with the client under test."""

from __future__ import annotations

import http.client
import json
import ssl
from pathlib import Path
from typing import Any

from .container_images import POD_IMAGE
from .support import LabError, wait_for

PODS = "/api/v1/namespaces/default/pods"


def collection_of(manifest: dict[str, Any]) -> str:
    version, kind, namespace = manifest["apiVersion"], manifest["kind"].lower(), manifest["metadata"].get("namespace")
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    return (
        f"/{'api' if version == 'v1' else 'apis'}/{version}{f'/namespaces/{namespace}' if namespace else ''}/{plural}"
    )


class Admin:
    def __init__(self, folder: Path, port: int) -> None:
        self.port = port
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(folder / "ca.crt")
        self._tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        self._tls.load_cert_chain(folder / "admin.pem")

    def connect(self, timeout: float = 30) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=timeout)

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Return the answer, parsed if it is JSON, or None for 404."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = self.connect()
        try:
            connection.request(method, path, None if body is None else json.dumps(body), {"Content-Type": kind})
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if response.status == 404:
            return None
        if response.status >= 300:
            raise LabError(f"{method} {path}: {response.status} {text}")
        return json.loads(text) if "json" in response.getheader("Content-Type", "") else text

    def refuses(self, method: str, path: str, body: object = None) -> bool:
        try:
            self.call(method, path, body)
        except LabError:
            return True
        return False

    def create(self, *manifests: dict[str, Any]) -> None:
        for manifest in manifests:
            self.call("POST", collection_of(manifest), manifest)

    def delete(self, *manifests: dict[str, Any]) -> None:
        for manifest in manifests:
            self.call("DELETE", f"{collection_of(manifest)}/{manifest['metadata']['name']}")

    def node(self, name: str) -> Any:
        return self.call("GET", f"/api/v1/nodes/{name}")

    def labels(self, name: str) -> dict[str, str]:
        return dict(self.node(name)["metadata"].get("labels", {}))

    def set_labels(self, name: str, labels: dict[str, str | None]) -> None:
        self.call("PATCH", f"/api/v1/nodes/{name}?fieldManager=admin", {"metadata": {"labels": labels}})

    def is_schedulable(self, name: str) -> bool:
        node = self.node(name)
        conditions = node["status"].get("conditions", []) if node else []
        is_ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
        return is_ready and all(taint["effect"] == "PreferNoSchedule" for taint in node["spec"].get("taints", []))

    def is_cordoned(self, name: str) -> bool:
        return bool(self.node(name)["spec"].get("unschedulable"))

    def create_pod(self, name: str, **spec: object) -> None:
        """Create a Burstable pod: it requests memory and has no limit."""
        container = {
            "name": "main",
            "image": POD_IMAGE,
            "imagePullPolicy": "Never",
            "resources": {"requests": {"memory": "64Mi"}},
        }
        fixed = {"automountServiceAccountToken": False, "terminationGracePeriodSeconds": 1}
        self.call("POST", PODS, {"metadata": {"name": name}, "spec": {"containers": [container], **fixed, **spec}})

    def start_pod(self, name: str, **spec: object) -> None:
        """Create a pod, and return once it runs."""
        self.create_pod(name, **spec)
        wait_for(f"the pod {name} to run", lambda: self.pod(name)["status"]["phase"] == "Running", interval=0.5)

    def pod(self, name: str) -> Any:
        return self.call("GET", f"{PODS}/{name}")

    def delete_pod(self, name: str) -> None:
        self.call("DELETE", f"{PODS}/{name}")

    def end_pod(self, name: str) -> None:
        """Delete a pod, and return once it has gone."""
        self.delete_pod(name)
        wait_for(f"the pod {name} to go", lambda: not self.pod(name), interval=0.5)


class Watch:
    """The versions of one object, in order, from the current one on."""

    def __init__(self, admin: Admin, collection: str, name: str, timeout: float = 60) -> None:
        query = f"{collection}?fieldSelector=metadata.name%3D{name}"
        listing = admin.call("GET", query)
        (self.current,) = listing["items"]
        self._connection = admin.connect(timeout)
        self._connection.request("GET", f"{query}&watch=1&resourceVersion={listing['metadata']['resourceVersion']}")
        self._events = self._connection.getresponse()

    def __iter__(self) -> Watch:
        return self

    def __next__(self) -> Any:
        event = json.loads(self._events.readline())
        if event["type"] == "ERROR":
            raise LabError(f"The watch failed: {event['object']}")
        self.current = event["object"]
        return self.current

    def close(self) -> None:
        self._connection.close()
