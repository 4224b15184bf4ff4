"""What ties a change to the plan that was reviewed."""

from __future__ import annotations

import hashlib
import hmac
import json

from ..engine.plan import Plan
from ..host.root import Root
from . import stored_specs
from .catalog import NodeSpec

# Each is secret, and a node that runs has one of them. Planning may write no key of its own.
_KEYS = (
    *(f"/etc/ssh/ssh_host_{kind}_key" for kind in ("ed25519", "ecdsa", "rsa")),
    "/var/lib/kubelet/pki/kubelet.key",
    *(f"/var/lib/rancher/{name}/agent/client-kubelet.key" for name in ("k3s", "rke2")),
)
_WORKER_OF_0_3 = "45a4b7e29b19"


def fingerprint(root: Root, request: NodeSpec) -> str:
    """Return a mark of all that the node is asked for, hidden values included. Only the node can test a guess at it.

    A rollback is asked for a run and for parts, whatever is left of them to take back.
    """
    parts = {name: stored_specs.write(name, spec) for name, spec in request.parts.items()}
    reboots = "all" if request.reboots == "marked" else request.reboots
    tasks = [request.tasks["digest"]] if request.tasks else []
    return _signed(root, [parts, request.options.worker_revision, request.goes_back, reboots, *tasks])


def fingerprint_of_0_3(root: Root, request: NodeSpec) -> str:
    """Return the fingerprint that a plan of release 0.3.0 has for the same variables."""
    parts = {
        name: [getattr(spec, key) for key in stored_specs.KEYS_OF_0_3.get(name, ())]
        for name, spec in request.parts.items()
    }
    return _signed(root, [parts, _WORKER_OF_0_3])


def digest(root: Root, plan: Plan) -> str:
    """Return a digest of the lines, as two plans are compared."""
    lines = [each.without(root.secrets).compared().line() for each in plan.changes()]
    return hashlib.sha256(json.dumps(lines).encode()).hexdigest()


def _signed(root: Root, asked: object) -> str:
    key = next(filter(None, map(root.read_optional, _KEYS)), None)
    text = json.dumps(asked, sort_keys=True)
    return hmac.new(f"kubenode seal {key}".encode(), text.encode(), "sha256").hexdigest() if key else ""
