"""The variables that say when a host is changed in a rollout, and with what care."""

from __future__ import annotations

import os
from collections.abc import Callable

from ...module_utils.host.errors import quoted
from ...module_utils.run.answer import Answer
from ..rollout import batches
from ..rollout.host_plan import HostPlan, Safeguards
from .argument_specs import HOOKS
from .variables import Variables

# The usual second batch of five could be most of a small cluster, whose pods would then have nowhere to go.
_SERIAL_OUT_OF_SERVICE = ["1", "10%"]


def read(variables: Variables, digest_of: Callable[[str, str], str]) -> HostPlan:
    """Return a host's plan, as far as its variables give it. Its zone is that of its variable, which wins.

    `digest_of` gets the name and the value of a variable that names a file of tasks, and may refuse that file.
    """
    serial: list[str] = []
    with variables.checking():
        serial = batches.parse_serial(variables["kubenode_serial"])
    batch_by = variables["kubenode_batch_by"]
    zone = variables.raw(batch_by)
    if isinstance(zone, (dict, list)):
        variables.problems.append(f"kubenode_batch_by names {batch_by}, which is {quoted(zone)}. Name one with a text.")
    paths = {name: variables[name] for name in ("kubenode_gate", *HOOKS) if variables.has_task_file(name)}
    digests = {}
    for name in (name for name in paths if os.path.isfile(paths[name])):
        with variables.checking():
            digests[name] = digest_of(name, paths[name])
    safeguards = Safeguards(
        serial=serial,
        zone="" if zone is None else str(zone),
        soak=variables.number("kubenode_soak", 0, 86400) or 0,
        task_files=digests,
        drain=variables["kubenode_drain"],
        may_reboot=variables["kubenode_reboot"] == "needed",
        allows_pod_loss=variables["kubelet_allow_pod_loss"],
        verifies_pod=variables["kubelet_verify_pod"],
        has_verify_kubeconfig=bool(variables["kubelet_verify_kubeconfig"]),
        has_kubeconfig=bool(variables["kubenode_kubeconfig"]),
    )
    return HostPlan(
        Answer(),
        safeguards=safeguards,
        verify_timeout=variables["kubelet_verify_timeout"],
        reboot_timeout=variables["kubenode_reboot_timeout"],
        kubeconfig=variables["kubenode_kubeconfig"] or "",
    )


def slowed_for_drains(plan: HostPlan, variables: Variables) -> HostPlan:
    """Return the plan with smaller batches if it takes the node out of service, unless the user has set their sizes."""
    if not plan.leaves_service or variables.raw("kubenode_serial") is not None:
        return plan
    return plan._replace(safeguards=plan.safeguards._replace(serial=_SERIAL_OUT_OF_SERVICE))
