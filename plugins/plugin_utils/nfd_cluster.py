"""The manifests of the role nfd_cluster, with its variables applied."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from ansible.module_utils.urls import open_url

from ..module_utils.host.documents import decode, parse_all, parse_mapping
from ..module_utils.host.errors import ProvisionError
from ..module_utils.labels import service_options
from ..module_utils.rules.shapes import mapping, texts, within
from . import scheduling
from .variables import Variables

_FILES = Path(__file__).resolve().parents[2] / "roles/nfd_cluster/files"
_NAMESPACE = "node-feature-discovery"
_RESTRICTED = {
    "runAsNonRoot": True,
    "readOnlyRootFilesystem": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def request(variables: Variables) -> dict[str, object]:
    is_absent = variables.choice("nfd_cluster_state", ("present", "absent")) == "absent"
    namespace = variables.get("nfd_cluster_namespace") or variables.get("nfd_worker_namespace") or _NAMESPACE
    service_options.check("namespace", namespace, "nfd_cluster_namespace")
    files = ((_FILES / name).read_text(encoding="utf-8") for name in ("master.yml", "access.yml"))
    lists = (parse_mapping(text.replace(_NAMESPACE, json.dumps(namespace)), "The role's manifests") for text in files)
    manifests = [manifest for each in lists for manifest in each["items"]]
    # The policy goes first, so that no node ever has the right without its limit.
    manifests.sort(key=lambda manifest: not manifest["kind"].startswith(("Namespace", "ValidatingAdmission")))
    for spec in (spec for manifest in manifests for spec in scheduling.pod_specs(manifest)):
        _fill(spec, variables)
    with within("kubenode_scheduling"):
        placed = scheduling.apply(
            manifests, variables.get("kubenode_scheduling"), variables.get("nfd_cluster_scheduling_overrides")
        )
    (job,) = (manifest for manifest in placed if manifest["kind"] == "Job")
    source = None if is_absent else variables.get("nfd_cluster_crds")
    return {
        "step": "absent" if is_absent else "present",
        "manifests": (_crds(str(source)) if source else []) + [manifest for manifest in placed if manifest is not job],
        "prune_job": None if variables.flag("nfd_cluster_prune") is False else job,
    }


def _fill(spec: dict[str, Any], variables: Variables) -> None:
    registry, image = variables.get("nfd_cluster_registry"), variables.get("nfd_cluster_image")
    (container,) = spec["containers"]
    container["image"] = f"{str(registry).rstrip('/')}/{image}" if registry else str(image)
    container["env"] = [{"name": "NODE_NAME", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]
    container["securityContext"] = _RESTRICTED
    if not re.fullmatch(r"[\w][\w./:@-]*", container["image"]) or "://" in container["image"]:
        raise ProvisionError(
            f"nfd_cluster_registry and nfd_cluster_image give {container['image']!r}. "
            "Write them as host:port and name:tag."
        )
    secrets = texts(variables.get("nfd_cluster_image_pull_secrets"), "nfd_cluster_image_pull_secrets")
    if secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in secrets]
    options = mapping(variables.get("nfd_cluster_master_config"), "nfd_cluster_master_config")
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
        raise ProvisionError(f"nfd_cluster_crds is {shown}, which cannot be read: {why}. Mend it.") from None
    documents = [document for document in parse_all(decode(content), shown) if document]
    if not documents or not all(
        isinstance(each, dict) and each.get("kind") == "CustomResourceDefinition" for each in documents
    ):
        raise ProvisionError(
            f"nfd_cluster_crds is {shown}, which holds other things than CRDs. Name nfd-api-crds.yaml."
        )
    return documents
