"""Install or remove what the mode nodefeature, or following the cluster's rules, needs in the cluster."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

from ...module_utils.api import selectors
from ...module_utils.api.node import NODES
from ...module_utils.host.errors import ChangeError, ProvisionError
from ...module_utils.host.files import diff
from . import masters
from .objects import Manifest, Objects, title, wait_for

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_NEEDED = [f"{plural}.nfd.k8s-sigs.io" for plural in ("nodefeatures", "nodefeaturerules")]
# Deleting these would delete what others have put in them.
_SHARED = ("Namespace", "CustomResourceDefinition")
_NOISE = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


class Deployment(NamedTuple):
    manifests: list[Manifest]
    """In the order in which to apply them."""
    prune_job: Manifest | None
    timeout: float
    has_master: bool = True
    spare_crd: Manifest | None = None
    """It is applied only if the cluster has none of that name."""


def present(objects: Objects, wanted: Deployment, dry_run: bool) -> dict[str, object]:
    if wanted.has_master:
        _check(objects, wanted.manifests)
    if wanted.spare_crd and not objects.find(wanted.spare_crd):
        wanted = wanted._replace(manifests=[wanted.spare_crd, *wanted.manifests])
    found = [(manifest, objects.find(manifest)) for manifest in wanted.manifests]
    versions = [(manifest, _text(old), _text(_tried(objects, manifest, old))) for manifest, old in found]
    changes = [(manifest, before, after) for manifest, before, after in versions if before != after]
    workloads = [manifest for manifest in [*wanted.manifests, wanted.prune_job] if manifest and _pod_spec(manifest)]
    warnings = _homeless(objects, workloads)
    try:
        for manifest, dummy, dummy in [] if dry_run else changes:
            objects.apply(manifest)
    except ProvisionError as error:
        raise ChangeError(f"{error} Some objects may be applied already. Another run goes on from there.") from None
    diffs = [diff(title(manifest), before, after) for manifest, before, after in changes]
    return {"changed": bool(changes), "diff": diffs, "warnings": warnings}


def absent(objects: Objects, wanted: Deployment, dry_run: bool) -> dict[str, object]:
    ours = [
        manifest
        for manifest in reversed(wanted.manifests)
        if manifest["kind"] not in _SHARED and objects.find(manifest)
    ]
    warnings = _homeless(objects, [wanted.prune_job]) if ours and wanted.prune_job else []
    if warnings and not dry_run:
        raise ProvisionError(f"{warnings[0]} Or set nfd_cluster_prune to false, which leaves the labels.")
    if ours and not dry_run:
        # A master that still ran would put the labels back.
        for workload in (manifest for manifest in wanted.manifests if manifest["kind"] == "Deployment"):
            objects.delete(workload)
            objects.wait_until_stopped(workload, wanted.timeout)
        if wanted.prune_job:
            _prune(objects, wanted.prune_job, wanted.timeout)
        for manifest in ours:
            objects.delete(manifest)
    diffs = [diff(title(manifest), "present\n", "absent\n") for manifest in ours]
    return {"changed": bool(ours), "diff": diffs, "warnings": warnings}


def _check(objects: Objects, manifests: list[Manifest]) -> None:
    given = {manifest["metadata"]["name"] for manifest in manifests if manifest["kind"] == _SHARED[1]}
    for name in _NEEDED:
        if name not in given and not objects.client.find(f"{_CRDS}/{name}"):
            raise ProvisionError(
                f"The cluster lacks the CRD {name}. Set nfd_cluster_crds to the path or URL of NFD's nfd-api-crds.yaml."
            )
    for master in masters.find(objects):
        if master["spec"].get("replicas") and title(master) not in map(title, manifests):
            raise ProvisionError(
                f"{title(master)} runs an nfd-master already, and two would fight. "
                "Keep it and apply only the nodes' access, or remove it first."
            )


def _tried(objects: Objects, manifest: Manifest, old: Manifest | None) -> Manifest:
    """Have the server check a manifest before any is applied, and return what it would be."""
    if old:
        return dict(objects.apply(manifest, dry_run=True))
    if _pod_spec(manifest):
        # Its namespace may not exist yet.
        objects.apply({**manifest, "metadata": {**manifest["metadata"], "namespace": "default"}}, dry_run=True)
    return manifest


def _text(manifest: Manifest | None) -> str:
    if not manifest:
        return ""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in _NOISE}
    return json.dumps({**manifest, "metadata": metadata, "status": None}, indent=1, sort_keys=True) + "\n"


def _pod_spec(manifest: Manifest) -> Any:
    return manifest["spec"]["template"]["spec"] if manifest["kind"] in ("Deployment", "Job") else None


def _homeless(objects: Objects, workloads: list[Manifest]) -> list[str]:
    for node in objects.each(NODES):
        specs = [(each, _pod_spec(each)) for each in workloads]
        workloads = [
            each for each, spec in specs if not (selectors.selects(spec, node) and selectors.tolerates(spec, node))
        ]
        if not workloads:
            break
    return [
        f"No node could take {title(each)}: none both fits its selector and affinity, and has only taints that it "
        "tolerates. Fix kubenode_scheduling."
        for each in workloads
    ]


def _prune(objects: Objects, job: Manifest, timeout: float) -> None:
    def outcome() -> set[str]:
        conditions = objects.find(job)["status"].get("conditions") or []
        return {condition["type"] for condition in conditions if condition["status"] == "True"} & {"Complete", "Failed"}

    objects.delete(job)
    objects.apply(job)
    wait_for(f"{title(job)} to end", outcome, timeout)
    if "Failed" in outcome():
        raise ChangeError(f"{title(job)} failed, so labels may be left. See its log, and run again.")
    objects.delete(job)
