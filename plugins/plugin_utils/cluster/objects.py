"""Any object in the cluster, with an administrator's credentials."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from ...module_utils.api.client import JSON, Client
from ...module_utils.api.kubeconfig import Kubeconfig
from ...module_utils.api.node import NODES
from ...module_utils.host.errors import ChangeError, ProvisionError
from ...module_utils.host.root import Root
from ...module_utils.host.waiting import until

Manifest = dict[str, Any]
FIELD_MANAGER = "kubenode-provision"


def connect(kubeconfig: str) -> Objects:
    """Return a client for the cluster of a kubeconfig.

    `kubeconfig` may list several files, as KUBECONFIG does. As with kubectl, those that are missing are passed over.
    """
    paths = [os.path.abspath(os.path.expanduser(path)) for path in kubeconfig.split(os.pathsep) if path]
    first, *others = list(filter(os.path.exists, paths)) or paths or [kubeconfig]
    return Objects(Client(Kubeconfig(Root(), first, then=others)))


def title(manifest: Manifest) -> str:
    return f"{manifest['kind']} {'/'.join(filter(None, map(manifest['metadata'].get, ('namespace', 'name'))))}"


def path_of(manifest: Manifest) -> str:
    version = manifest["apiVersion"]
    kind = manifest["kind"].lower()
    metadata = manifest["metadata"]
    scope = f"/namespaces/{metadata['namespace']}" if metadata.get("namespace") else ""
    plural = f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"
    return f"/{'api' if version == 'v1' else 'apis'}/{version}{scope}/{plural}/{quote(metadata['name'], safe='')}"


def wait_for(what: str, is_done: Callable[[], object], timeout: float) -> None:
    if not until(is_done, timeout, 0.5):
        raise ChangeError(f"Waited {timeout:g} s for {what}. See why with kubectl, and run again to go on.")


class Objects:
    def __init__(self, client: Client) -> None:
        self.client = client

    def find(self, manifest: Manifest) -> Any:
        return self.client.find(path_of(manifest))

    def node(self, name: str, uid: str) -> Any:
        """Return the Node, if it is the one that the host knows as its own. Other clusters may use the same name."""
        found = self.client.find(f"{NODES}/{quote(name, safe='')}")
        if not found or found["metadata"]["uid"] != uid:
            has = f"has another Node {name} than the host knows" if found else f"has no Node {name}"
            raise ProvisionError(
                f"The cluster at {self.client.server} {has}, so it may not be the host's cluster. "
                "Check kubenode_kubeconfig, KUBECONFIG and `kubectl config current-context`."
            )
        return found

    def apply(self, manifest: Manifest, dry_run: bool = False) -> Any:
        query = f"?fieldManager={FIELD_MANAGER}&force=true&fieldValidation=Strict{'&dryRun=All' if dry_run else ''}"
        return self.client.request("PATCH", path_of(manifest) + query, manifest, "application/apply-patch+yaml")

    def delete(self, manifest: Manifest) -> None:
        if self.find(manifest):
            self.client.request("DELETE", path_of(manifest), {"propagationPolicy": "Background"})

    def each(self, collection: str, selector: dict[str, str] | None = None, accept: str = JSON) -> Iterator[Any]:
        labels = quote(",".join(f"{key}={value}" for key, value in (selector or {}).items()))
        mark = ""
        while True:
            path = f"{collection}?limit=250&labelSelector={labels}&continue={quote(mark)}"
            page = self.client.request("GET", path, accept=accept)
            yield from page["items"] or []
            mark = page["metadata"].get("continue")
            if not mark:
                return

    def wait_until_stopped(self, deployment: Manifest, timeout: float) -> None:
        pods = f"/api/v1/namespaces/{deployment['metadata']['namespace']}/pods"
        selector = (
            deployment["spec"]["selector"].get("matchLabels") or deployment["spec"]["template"]["metadata"]["labels"]
        )

        def is_done() -> bool:
            return all(pod["status"].get("phase") in ("Succeeded", "Failed") for pod in self.each(pods, selector))

        wait_for(f"the pods of {title(deployment)} to end", is_done, timeout)
