"""Every variable's type, default and description, from the one place that states them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.module_utils.common.yaml import yaml_load

from ...module_utils.run.hooks import AFTER_HOOK, BEFORE_HOOK

_COLLECTION = Path(__file__).resolve().parents[3]
Options = dict[str, dict[str, Any]]


def _options_in(folder: Path) -> Options:
    document = yaml_load((folder / "meta/argument_specs.yml").read_text(encoding="utf-8"))
    entry_points = document["argument_specs"].values()
    return {name: option for entry_point in entry_points for name, option in entry_point["options"].items()}


OF_ROLE = {folder.name: _options_in(folder) for folder in sorted((_COLLECTION / "roles").iterdir()) if folder.is_dir()}
OF_PLAYBOOKS = _options_in(_COLLECTION)
VARIABLES = {name: option for options in (*OF_ROLE.values(), OF_PLAYBOOKS) for name, option in options.items()}

HOOKS = (BEFORE_HOOK, AFTER_HOOK)
# These hold for every part that restarts the kubelet.
KUBELET_OPTIONS = (
    "kubelet_layout",
    "kubelet_verify_timeout",
    "kubelet_verify_kubeconfig",
    "kubelet_verify_pod",
    "kubelet_allow_pod_loss",
    "kubenode_drain",
    "kubenode_drain_timeout",
)
# These decide whether the other limits on pulls are raised with the kubelet's.
_OF_OTHER_ROLES = {"kubelet": ("image_pulls_max_downloads", "image_pulls_state")}


def module_options(role: str) -> dict[str, str]:
    """Map each option of a role's public module to the variable that it stands for."""
    named = (*OF_ROLE[role], *KUBELET_OPTIONS, *_OF_OTHER_ROLES.get(role, ()))
    variables = [name for name in named if name not in HOOKS]
    return {name.removeprefix(f"{role}_").removeprefix("kubenode_"): name for name in variables}
