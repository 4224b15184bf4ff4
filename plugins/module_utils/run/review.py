"""What ties a change to the plan that was reviewed."""

from __future__ import annotations

import hashlib
import hmac
import json

from ..engine.plan import Plan
from ..host.root import Root
from .catalog import NodeSpec

# Each is secret, and a node that runs has one of them. Planning may write no key of its own.
_KEYS = (
    *(f"/etc/ssh/ssh_host_{kind}_key" for kind in ("ed25519", "ecdsa", "rsa")),
    "/var/lib/kubelet/pki/kubelet.key",
    *(f"/var/lib/rancher/{name}/agent/client-kubelet.key" for name in ("k3s", "rke2")),
)


def seal(root: Root, spec: NodeSpec) -> str:
    """Return a mark of all that the node is asked for, hidden values included. Only the node can test a guess at it."""
    key = next(filter(None, map(root.read_optional, _KEYS)), None)
    asked = json.dumps([spec.parts, spec.options.worker_revision], sort_keys=True)
    return hmac.new(f"kubenode seal {key}".encode(), asked.encode(), "sha256").hexdigest() if key else ""


def digest(root: Root, plan: Plan) -> str:
    """Return a digest of the lines as people see them. Their reasons name pods, which come and go."""
    return hashlib.sha256(json.dumps([each.without(root.secrets)[:3] for each in plan.changes()]).encode()).hexdigest()
