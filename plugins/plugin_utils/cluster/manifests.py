"""The manifests of the role nfd_cluster, with its variables applied."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from ansible.module_utils.urls import open_url

from ...module_utils.host.documents import parse_all, parse_mapping
from ...module_utils.host.errors import ProvisionError
from ...module_utils.nfd.worker.config import service_options
from ..inputs.variables import Variables
from ..scheduling import paths, placement, templates
from .deploy import Deployment
from .objects import Manifest

_FILES = Path(__file__).resolve().parents[3] / "roles/nfd_cluster/files"
_NAMESPACE = "node-feature-discovery"
_RESTRICTED = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def timeout(variables: Variables) -> int:
    return variables.number("nfd_cluster_timeout", 1, 999999) or 0


def deployment(variables: Variables, is_absent: bool) -> Deployment:
    """Return what the role nfd_cluster is to deploy. What is wrong with a variable goes to `variables`."""
    crds = []
    if variables["nfd_cluster_crds"] and not is_absent:
        with variables.checking():
            crds = _crds(variables["nfd_cluster_crds"])
    if not variables["nfd_worker_cluster_rules"]:
        manifests, job = _with_master(variables)
        return Deployment(crds + manifests, job if variables["nfd_cluster_prune"] else None, timeout(variables))
    own_crd, *access = parse_mapping((_FILES / "rules.yml").read_text(encoding="utf-8"), "The role's manifests")[
        "items"
    ]
    return Deployment(crds + access, None, timeout(variables), has_master=False, spare_crd=None if crds else own_crd)


def _with_master(variables: Variables) -> tuple[list[Manifest], Manifest]:
    """Return the manifests of a stock nfd-master, and apart from them, the job that prunes."""
    namespace = variables["nfd_cluster_namespace"] or variables["nfd_worker_namespace"] or _NAMESPACE
    with variables.checking():
        service_options.check("namespace", namespace, "nfd_cluster_namespace")
    files = ((_FILES / name).read_text(encoding="utf-8") for name in ("master.yml", "access.yml"))
    lists = (parse_mapping(text.replace(_NAMESPACE, json.dumps(namespace)), "The role's manifests") for text in files)
    manifests = [manifest for each in lists for manifest in each["items"]]
    # The policy goes first, so that no node ever has the right without its limit.
    manifests.sort(key=lambda manifest: not manifest["kind"].startswith(("Namespace", "ValidatingAdmission")))
    for manifest in manifests:
        for path in list(templates.pod_specs(manifest)):
            _fill(paths.at(manifest, path), variables)
    with variables.checking("kubenode_scheduling"):
        overrides = variables["nfd_cluster_scheduling_overrides"]
        manifests = placement.apply(manifests, variables["kubenode_scheduling"], overrides).objects
    (job,) = (manifest for manifest in manifests if manifest["kind"] == "Job")
    manifests.remove(job)
    return manifests, job


def _fill(spec: dict[str, Any], variables: Variables) -> None:
    # Null in place of the role's default means that the image's name is whole.
    registry = variables.raw("nfd_cluster_registry") and variables["nfd_cluster_registry"]
    image = variables["nfd_cluster_image"]
    (container,) = spec["containers"]
    container["image"] = f"{str(registry).rstrip('/')}/{image}" if registry else str(image)
    container["env"] = [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
    container["securityContext"] = _RESTRICTED
    if not re.fullmatch(r"[\w][\w./:@-]*", container["image"]) or "://" in container["image"]:
        variables.problems.append(
            f"nfd_cluster_registry and nfd_cluster_image give {container['image']!r}. "
            "Write them as host:port and name:tag."
        )
    secrets = variables["nfd_cluster_image_pull_secrets"]
    if secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in secrets]
    options = variables["nfd_cluster_master_config"]
    if options and container["name"] == "master":
        # Kubernetes expands $(NAME) in arguments, and reads $$ as $.
        container["args"].append("-options=" + json.dumps(options, sort_keys=True).replace("$", "$$"))


def _crds(source: str) -> list[Any]:
    # A URL may hold a password or a token.
    shown = re.sub(r"//[^/]*@|\?.*", lambda match: "//" if match[0][0] == "/" else "", source)
    try:
        is_url = source.startswith(("https://", "http://"))
        content = open_url(source, timeout=60).read() if is_url else Path(source).expanduser().read_bytes()
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or getattr(error, "reason", "it is malformed")
        raise ProvisionError(
            f"nfd_cluster_crds is {shown}, which cannot be read: {why}. Name a file of CRDs."
        ) from None
    documents = [document for document in parse_all(content.decode("utf-8-sig", "replace"), shown) if document]
    if not documents or not all(
        isinstance(each, dict) and each.get("kind") == "CustomResourceDefinition" for each in documents
    ):
        raise ProvisionError(
            f"nfd_cluster_crds is {shown}, which holds other things than CRDs. Name nfd-api-crds.yaml."
        )
    return documents
