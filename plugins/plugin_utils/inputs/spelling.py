"""Name the variables that look like ours and are not. Ansible passes over them, and a setting would be reverted."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.kubespray import table
from . import additions
from .argument_specs import VARIABLES

# No one else's variables begin so, and any that we do not know is a slip.
_OUR_PREFIXES = (
    "kubenode_",
    "nfd_worker_",
    "nfd_cluster_",
    "feature_files_",
    "image_pulls_",
    "node_tuning_",
    "node_admin_",
    "node_boot_",
    "node_runtime_",
)
_KNOWN = {*VARIABLES, *(row.name for row in table.APPLIED), *(row.name for row in table.LEFT_TO_KUBESPRAY)}
_MEANT = [*VARIABLES, *(row.name for row in table.APPLIED if row.is_for_every_layout)]
_FIRST_WORDS = sorted({name.partition("_")[0] for name in VARIABLES})
_SIMILAR_WORD = 0.65
_SIMILAR_NAME = 0.83
_NOT_SLIPS = {
    # Hooks and gates get the first two, and the Helm post-renderer reads the third.
    "kubelet_node_name",
    "kubenode_gate_phase",
    "kubenode_scheduling_overrides",
    # Those of Kubespray's, in any of its releases, that are near enough to one of ours.
    "kubelet_config_extra_args_cgroupfs",
    "kubelet_gates",
    "kubelet_node_config_extra_args",
}


def warnings(given: Mapping[str, Any]) -> list[str]:
    """Warn of each variable that looks like a misspelling of one of ours.

    `given` holds the variables as they are written, so that none has to be templated.
    """
    found = []
    for name in sorted(map(str, given)):
        if name in _KNOWN or name in _NOT_SLIPS or not _begins_like_ours(name.lower().partition("_")[0]):
            continue
        advice = None if additions.target_of(name) else _advice(name)
        if advice and not _is_used(name, given):
            found.append(f"{name} is no variable of kubenode.provision, which ignores it. {advice}")
    return found


def _advice(name: str) -> str | None:
    """Return what to do about an unknown variable, or None if its name is nothing like ours."""
    target, joint, suffix = name.partition("__")
    if suffix and target in _KNOWN:
        return f"Only a mapping or list of ours takes additions. Set {target} itself for these hosts."
    close = difflib.get_close_matches(target.lower(), _MEANT, n=1, cutoff=_SIMILAR_NAME)
    if close:
        return f"Did you mean {close[0]}{joint}{suffix}?"
    return "Remove it." if name.startswith(_OUR_PREFIXES) else None


@functools.cache
def _begins_like_ours(word: str) -> bool:
    """Return whether a name's first word is like that of one of our variables.

    This quick test spares the many variables of a large inventory the slow one.
    """
    return bool(word) and any(
        word.startswith(ours) or difflib.SequenceMatcher(None, word, ours).ratio() >= _SIMILAR_WORD
        for ours in _FIRST_WORDS
    )


def _is_used(name: str, given: Mapping[str, Any]) -> bool:
    """Return whether the value of one of our variables mentions this name.

    A variable such as swap_size_2 is then the user's own, and no slip.
    """
    ours = (each for each in map(str, given) if each in _KNOWN or additions.target_of(each))
    return any(re.search(rf"\b{re.escape(name)}\b", repr(given[each])) for each in ours)
