"""From a host's variables to what the node is asked for. None of this needs the node."""

from __future__ import annotations

import base64
import copy
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ...module_utils.host import proc
from ...module_utils.host.root import Root
from ...module_utils.parts.kubelet import Spec as KubeletSpec
from ...module_utils.parts.nfd_worker import ARCHIVE
from ...module_utils.resources import start_program
from ...module_utils.resources.kubelet_fields import DROP_IN
from ...module_utils.run.catalog import PARTS
from .. import archive, drop_in
from . import (
    feature_files,
    image_pulls,
    kubelet,
    nfd_worker,
    node_admin,
    node_boot,
    node_runtime,
    node_tuning,
    swap,
    vaulted,
)
from .argument_specs import HOOKS, OF_ROLE
from .variables import Variables

ROLES = tuple(PARTS)
# For the roles whose variables need more than their argument specs can say.
_READERS: dict[str, Callable[[Variables], dict[str, Any]]] = {
    "node_boot": node_boot.spec,
    "node_tuning": node_tuning.spec,
    "kubelet": kubelet.spec,
    "node_runtime": node_runtime.spec,
    "image_pulls": image_pulls.spec,
    "swap": swap.spec,
    "nfd_worker": nfd_worker.spec,
    "feature_files": feature_files.spec,
    "node_admin": node_admin.spec,
}


class Request:
    def __init__(
        self,
        variables: Variables,
        roles: Collection[str],
        goes_back: str = "",
        reboots: str = "",
        undo_on_controller: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        """Read the variables of these roles, and raise ProvisionError with every bad value.

        With `goes_back`, the node knows what the parts are to be like. It gets their removal, for those that are new.
        """
        of_parts = Variables(lambda name: "absent" if name.endswith("_state") else None) if goes_back else variables
        # An administrator's credentials must not act on what a node has stored.
        roles = [role for role in roles if not (goes_back and PARTS[role].for_controller)]
        self._goes_back = goes_back
        self.undo_on_controller = undo_on_controller or {}
        """What takes back the halves that this very controller has done."""
        self.run_id = ""
        self._reboots = reboots
        self.tasks: dict[str, str] = {}
        """For `maintain`, the `name` and the `digest` of the file of tasks."""
        self.have_tasks_run = False
        self.parts = {role: read_spec(of_parts, role) for role in roles}
        self.may_adopt: bool = of_parts["kubenode_adopt"]
        self.may_run_hooks = bool(reboots) or not all(PARTS[role].is_only_labels for role in roles)
        of_kubelet = variables if self.may_run_hooks else Variables(lambda name: None)
        self.hooks = [name for name in HOOKS if of_kubelet.has_task_file(name)]
        """The names of the hooks that are set."""
        self._options = _options(of_kubelet)
        self.reboot_timeout: int = self._options["reboot_timeout"]
        self._kubelet = KubeletSpec(**self.parts.get("kubelet", {"settings": {}}))
        if variables.problems:
            variables.problems += kubelet.unknown_fields(self._kubelet.settings)
        variables.raise_problems()
        self.warnings = variables.warnings
        self._secrets = {role: _secrets(of_parts, role, self.parts[role]) for role in roles}

    def module_options(self, assumes_drained: bool = False) -> dict[str, Any]:
        """Return the options of the module. As one text, Ansible keeps the request out of every log, and whole."""
        spec = {
            "parts": self.parts,
            "options": self._options,
            "secrets": self._secrets,
            "assumes_drained": assumes_drained,
            "goes_back": self._goes_back,
            "run_id": self.run_id,
            "undone_by_controller": list(self.undo_on_controller),
            "reboots": self._reboots,
            "tasks": self.tasks,
            "have_tasks_run": self.have_tasks_run,
        }
        return {"spec": json.dumps(spec)}

    def of_controllers_half(self) -> Request | None:
        """Return the request for only those parts that the controller sets, or None if they ask for nothing."""
        alone = copy.copy(self)
        alone.parts = {role: spec for role, spec in self.parts.items() if PARTS[role].for_controller}
        return alone if any(any(spec.values()) for spec in alone.parts.values()) else None

    def supplies(self, needs: Mapping[str, Any]) -> dict[str, str]:
        """Make what only the controller can, for a node that has asked for it."""
        made = {}
        if DROP_IN in needs:
            made[DROP_IN] = drop_in.render(_filled(dict(sorted(needs[DROP_IN].items())), self._kubelet.given_values()))
        if ARCHIVE in needs:
            made[ARCHIVE] = base64.b64encode(archive.worker()).decode()
        if start_program.ARCHIVE in needs:
            made[start_program.ARCHIVE] = base64.b64encode(archive.start_program()).decode()
        return made


def read_spec(variables: Variables, role: str) -> dict[str, Any]:
    """Return the fields of a part's Spec. What is wrong with the role's variables goes to `variables`."""
    if role in _READERS:
        return _READERS[role](variables)
    return {name.removeprefix(f"{role}_"): variables[name] for name in OF_ROLE[role]}


def _secrets(variables: Variables, role: str, spec: Mapping[str, Any]) -> list[str]:
    state = f"{role}_state"
    if state in OF_ROLE[role] and variables[state] == "absent":
        return []
    by_their_keys = vaulted.by_their_keys(spec) if role in ("image_pulls", "node_runtime") else ()
    if not variables.vaulted:
        return sorted(set(by_their_keys))
    names = [*OF_ROLE[role], *(["node_labels"] if role == "feature_files" else [])]
    names += [addition for name in OF_ROLE[role] for addition in variables.additions.get(name, [])]
    values = [variables.raw(name) for name in names if name != state]
    return sorted(
        {*by_their_keys, *vaulted.within([*values, spec.get("kubespray", {}).get("values")], variables.vaulted)}
    )


def _filled(asked: object, own: Any) -> Any:
    """Return `asked` with the value from `own` in the place of each null.

    The node sends null for each value that the controller has itself.
    """
    if isinstance(asked, dict) and isinstance(own, dict):
        return {key: _filled(value, own.get(key)) for key, value in asked.items()}
    return own if asked is None else asked


def _options(variables: Variables) -> dict[str, Any]:
    return {
        "layout": variables["kubelet_layout"],
        "verify_timeout": variables.number("kubelet_verify_timeout", 20, 999999),
        "verify_kubeconfig": variables.path("kubelet_verify_kubeconfig"),
        "allow_pod_loss": variables["kubelet_allow_pod_loss"],
        "verify_pod": variables["kubelet_verify_pod"],
        "start_revision": archive.START_REVISION,
        "worker_revision": archive.REVISION,
        "drain": variables["kubenode_drain"],
        "drain_timeout": variables.number("kubenode_drain_timeout", 1, 999999),
        "reboot": variables["kubenode_reboot"],
        "reboot_timeout": variables.number("kubenode_reboot_timeout", 60, 7200),
        "retries_kernel": variables["kubenode_reboot_retry"],
        "controllers_boot": proc.boot_id(Root()) or "unknown",
    }
