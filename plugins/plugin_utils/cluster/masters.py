"""The stock nfd-masters in a cluster."""

from __future__ import annotations

import os

from ...module_utils.api.client import METADATA_ONLY
from ...module_utils.api.node import NODES
from ...module_utils.api.node_metadata import NodeMetadata
from ...module_utils.host.errors import ProvisionError, some
from .objects import Manifest, Objects, path_of, title

_GROUPS = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturegroups"


def find(objects: Objects) -> list[Manifest]:
    return _running(objects, "Deployment", "nfd-master")


def without_successor(objects: Objects) -> list[str]:
    """Name what the cluster uses of stock NFD, and our worker does not replace."""
    updaters = list(map(title, _running(objects, "DaemonSet", "nfd-topology-updater")))
    groups = (objects.client.find(_GROUPS) or {}).get("items") or []
    names = [f"{each['metadata']['namespace']}/{each['metadata']['name']}" for each in groups]
    found = [f"Nothing replaces NFD's topology updater. Keep {some(updaters)} and its CRD."] if updaters else []
    return found + [f"With no nfd-master, these NodeFeatureGroups are no longer updated: {some(names)}."] * bool(names)


def _running(objects: Objects, kind: str, program: str) -> list[Manifest]:
    return [
        {**workload, "apiVersion": "apps/v1", "kind": kind}
        for workload in objects.each(f"/apis/apps/v1/{kind.lower()}s")
        if any(
            os.path.basename(word) == program
            for container in workload["spec"]["template"]["spec"]["containers"]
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
    losses = without_successor(objects)
    advice = f"Before you uninstall stock NFD: {' '.join(losses)}" if losses else "You can uninstall stock NFD."
    return {"msg": f"No Node has a label of a stock master any more. {advice}", "left": []}


def _listing_nodes(objects: Objects) -> list[str]:
    nodes = objects.each(NODES, accept=METADATA_ONLY.replace("Metadata", "MetadataList"))
    return [node["metadata"]["name"] for node in nodes if NodeMetadata(node["metadata"]).masters]
