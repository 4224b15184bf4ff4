"""NFD's side of a cluster: its API, and for those who have one, a stock master."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml

from .admin import Admin
from .control_plane import ControlPlane
from .processes import Process, free_port
from .support import CHECKOUT, wait_for

NAMESPACE = "node-feature-discovery"
LISTED = "nfd.node.kubernetes.io/feature-labels"
UPSTREAM_CRDS = CHECKOUT.parent / "shared/upstream/nfd/nfd-api-crds.yaml"
ACCESS = CHECKOUT / "roles/nfd_cluster/files/access.yml"
RULES = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules"
TEMPLATE_SAMPLES: dict[str, str] = yaml.safe_load(Path(__file__).with_name("template_samples.yml").read_text())


def features_in(namespace: str) -> str:
    return f"/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/{namespace}/nodefeatures"


def crds() -> list[dict[str, Any]]:
    """Return NFD's own CRDs where that test data is at hand, and else ones that take any content."""
    if UPSTREAM_CRDS.exists():
        return list(yaml.safe_load_all(UPSTREAM_CRDS.read_text()))
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    scopes = {"NodeFeature": "Namespaced", "NodeFeatureGroup": "Namespaced", "NodeFeatureRule": "Cluster"}
    return [
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{kind.lower()}s.nfd.k8s-sigs.io"},
            "spec": {
                "group": "nfd.k8s-sigs.io",
                "names": {"kind": kind, "plural": f"{kind.lower()}s"},
                "scope": scope,
                "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
            },
        }
        for kind, scope in scopes.items()
    ]


def access(namespace: str) -> list[dict[str, Any]]:
    """Return a namespace, and the objects that we ship for the nodes' access to it."""
    shipped = yaml.safe_load(ACCESS.read_text().replace(NAMESPACE, namespace))["items"]
    return [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}, *shipped]


def install_api(admin: Admin) -> None:
    admin.create(*crds(), *access(NAMESPACE))
    wait_for("NFD's API", lambda: admin.call("GET", features_in(NAMESPACE)))


def rule_access() -> list[dict[str, Any]]:
    """Return the objects that we ship for the nodes to read rules."""
    return list(yaml.safe_load(ACCESS.with_name("rules.yml").read_text())["items"][1:])


def rule_object(name: str, *rules: object) -> dict[str, Any]:
    manifest = {"apiVersion": "nfd.k8s-sigs.io/v1alpha1", "kind": "NodeFeatureRule", "metadata": {"name": name}}
    return {**manifest, "spec": {"rules": rules}}


def master_deployment(name: str) -> dict[str, Any]:
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "a", "image": "a", "command": ["nfd-master"]}]},
    }
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": spec,
    }


def start_master(binary: Path, plane: ControlPlane, *flags: str) -> Process:
    arguments = [f"-kubeconfig={plane.admin_kubeconfig}", f"-port={free_port()}", *flags]
    if not plane.admin.node("of-master"):
        plane.admin.call("POST", "/api/v1/nodes", {"metadata": {"name": "of-master"}})
    environment = {"KUBERNETES_NAMESPACE": NAMESPACE, "NODE_NAME": "of-master"}
    return Process(plane.folder / f"{binary.name}.log", binary, *arguments, env=environment)
