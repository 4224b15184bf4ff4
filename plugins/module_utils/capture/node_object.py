"""The labels and taints of the Node, and who has set each."""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping

from ..api import kinds
from ..api.node_metadata import FIELD_MANAGER, NodeMetadata
from ..api.taints import Taint
from ..host.errors import some
from ..kubelet.setup import Setup
from ..labelling.overrides import ADMINS_MANAGER
from .item import Item

# The field managers of the tools with which people edit a Node. The Python client, and so Ansible, is the second.
_OF_PEOPLE = re.compile(r"kubectl.*|OpenAPI-Generator|ansible.*|HashiCorp|Terraform.*|k9s|oc|Mozilla|node-fetch")
# All taints are one field, which belongs to whoever wrote it last. These write it without adding any but their own.
_REWRITING_TAINTS = re.compile(rf"kube-controller-manager|kubelet|kubeadm|k3s.*|rke2.*|{ADMINS_MANAGER}")
_OF_EVERY_KUBELET = re.compile(r"(beta\.)?kubernetes\.io/(arch|os|hostname)")
_TAINTS_OF_CONTROLLERS = re.compile(
    r"node(\.cloudprovider)?\.kubernetes\.io/.*|node-role\.kubernetes\.io/(control-plane|master)|.*/agent-not-ready"
    r"|.*ClusterAutoscaler|(.*\.)?(karpenter\.sh|cluster\.x-k8s\.io|readiness\.k8s\.io|node\.kubernetes\.io|weave\.works)/.*"
)


def labels(node: Mapping[str, Any]) -> Iterator[Item]:
    metadata = NodeMetadata(node["metadata"])
    of_programs: dict[str, list[str]] = {}
    for name, value in sorted((node["metadata"].get("labels") or {}).items()):
        manager = FIELD_MANAGER if name in metadata.ours else metadata.others.get(name, "an unknown program")
        if _OF_PEOPLE.fullmatch(manager) and name not in metadata.masters:
            yield Item("node_admin_labels", name, value, manager)
        elif manager not in (FIELD_MANAGER, ADMINS_MANAGER) and not _OF_EVERY_KUBELET.fullmatch(name):
            of_programs.setdefault(manager, []).append(kinds.pair(name, value))
    for manager, pairs in of_programs.items():
        yield Item("labels", "", some(pairs), manager, "They are that program's.")


def taints(node: Mapping[str, Any], kubelet: Setup | None) -> Iterator[Item]:
    registered = _registered(kubelet) if kubelet else set()
    managers = node["metadata"].get("managedFields") or []
    writers = [each.get("manager", "") for each in managers if "f:taints" in each.get("fieldsV1", {}).get("f:spec", {})]
    programs = [name for name in writers if not (_OF_PEOPLE.fullmatch(name) or _REWRITING_TAINTS.fullmatch(name))]
    for taint in map(Taint.from_json, node["spec"].get("taints") or []):
        item = Item("node_admin_taints", taint.slot, [taint.text()], "kubectl or a like tool")
        if taint in registered:
            yield item._replace(source="the kubelet").left_out("It registers with that.")
        elif _TAINTS_OF_CONTROLLERS.fullmatch(taint.key):
            yield item._replace(source="a controller or kubeadm").left_out("It is that program's.")
        elif programs:
            yield item._replace(source=f"people or {programs[0]}").left_out("That program has written the taints last.")
        else:
            yield item


def _registered(kubelet: Setup) -> set[Taint]:
    flag = kubelet.flags.get("register-with-taints")
    if flag:
        return set(map(Taint.from_text, flag.split(",")))
    return set(map(Taint.from_json, kubelet.config.get("registerWithTaints") or []))
