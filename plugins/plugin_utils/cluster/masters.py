"""The stock nfd-masters in a cluster."""

from __future__ import annotations

import os

from ...module_utils.api.client import METADATA_ONLY
from ...module_utils.api.node import NODES
from ...module_utils.api.node_metadata import NodeMetadata
from ...module_utils.host.errors import ProvisionError, some
from .objects import Manifest, Objects, path_of, title


def find(objects: Objects) -> list[Manifest]:
    return [
        {**deployment, "apiVersion": "apps/v1", "kind": "Deployment"}
        for deployment in objects.each("/apis/apps/v1/deployments")
        if any(
            os.path.basename(word) == "nfd-master"
            for container in deployment["spec"]["template"]["spec"]["containers"]
            for word in (container.get("command") or [])[:1]
        )
    ]


def stop(objects: Objects, timeout: float, dry_run: bool) -> dict[str, object]:
    masters = find(objects)
    if not masters and _listing_nodes(objects):
        raise ProvisionError(
            "No Deployment runs nfd-master, so we cannot tell that none is running. "
            "Stop yours, and run again with kubenode_take_over_master_stopped set to true."
        )
    running = [master for master in masters if master["spec"].get("replicas")]
    for master in [] if dry_run else masters:
        if master in running:
            patch = {"spec": {"replicas": 0}}
            objects.client.request("PATCH", f"{path_of(master)}/scale", patch, "application/merge-patch+json")
        objects.wait_until_stopped(master, timeout)
    return {"changed": bool(running), "stopped": list(map(title, running))}


def verdict(objects: Objects) -> dict[str, object]:
    left = _listing_nodes(objects)
    if left:
        return {"msg": f"Uninstalling stock NFD would still take labels from {some(left)}.", "left": left}
    return {"msg": "No Node has a label of a stock master any more. You can uninstall stock NFD.", "left": []}


def _listing_nodes(objects: Objects) -> list[str]:
    nodes = objects.each(NODES, accept=METADATA_ONLY.replace("Metadata", "MetadataList"))
    return [node["metadata"]["name"] for node in nodes if NodeMetadata(node["metadata"]).masters]
