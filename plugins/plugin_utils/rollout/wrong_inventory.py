"""Refuse to revert a fleet's settings from an inventory that has none. It is most likely the wrong one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils.host.errors import ProvisionError, some
from ...module_utils.kubespray import table
from ...module_utils.pulls import kubespray_mirrors
from ..inputs import additions
from ..inputs.argument_specs import HOOKS, KUBELET_OPTIONS, OF_ROLE
from ..inputs.request import ROLES
from .host_plan import HostPlan

# Options say how a change is made, and may well come from a command line.
_OPTIONS = {*KUBELET_OPTIONS, *HOOKS, "kubenode_kubeconfig"}
_SETTINGS = {
    *(name for role in ROLES for name in OF_ROLE[role] if name not in _OPTIONS),
    *(row.name for row in table.APPLIED),
    table.SYSCTLS,
    kubespray_mirrors.VARIABLE,
}
_STATES = [f"{role}_state" for role in ROLES if f"{role}_state" in OF_ROLE[role] and role != "kubelet"]


def has_settings(given: Mapping[str, Any]) -> bool:
    """Return whether a host sets any variable that says what its node should have.

    `given` holds the host's variables as they are written.
    """
    return any(given[name] is not None for name in given if (additions.target_of(str(name)) or name) in _SETTINGS)


def check(plans: Mapping[str, HostPlan]) -> None:
    if any(plan.has_settings for plan in plans.values()):
        return
    reverts = {host: [each.line() for each in plan.answer.changes if each.is_reverted] for host, plan in plans.items()}
    hosts = [host for host in reverts if reverts[host]]
    if hosts:
        lines = dict.fromkeys(line for host in hosts for line in reverts[host])
        raise ProvisionError(
            f"No host of this run has a variable of kubenode.provision, so the run would revert settings on "
            f"{some(hosts)}: {some(lines, '; ')}. Check that this is the right inventory. If those settings are to go, "
            f"set kubelet_state: absent, or the same for {', '.join(_STATES)}."
        )
