"""Name the variables that look like ours and are not. Ansible passes over them, and a setting would be reverted."""

from __future__ import annotations

import difflib
import functools
import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.kubespray import table
from ...module_utils.pulls import kubespray_mirrors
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
_OF_KUBESPRAY = [*(row.name for row in table.APPLIED), table.SYSCTLS, kubespray_mirrors.VARIABLE]
_FIRST_WORDS = sorted({name.partition("_")[0] for name in VARIABLES})
_SIMILAR_WORD = 0.65
_SIMILAR_NAME = 0.83
# Kubespray has many names of its own that are near those which we apply.
_ONE_LETTER_OFF = 0.92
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
    return [f"{name} is no variable of kubenode.provision, which ignores it. {_advice(name)}" for name in slips(given)]


def slips(given: Mapping[str, Any]) -> list[str]:
    """Return the names that look like a misspelling of one of our variables."""
    unknown = (name for name in sorted(map(str, given)) if name not in _KNOWN and name not in _NOT_SLIPS)
    near = (name for name in unknown if _begins_like_ours(name.lower().partition("_")[0]))
    return [name for name in near if not additions.target_of(name) and _advice(name) and not _is_used(name, given)]


def is_known(name: str) -> bool:
    return name in _KNOWN or name in _OF_KUBESPRAY


def meant_by(given: Mapping[str, Any]) -> dict[str, list[str]]:
    """Map each misspelt name to the variables that it may stand for. Unlike `slips`, this covers all of Kubespray's."""
    found = {}
    for name in slips(given):
        word = name.partition("__")[0].lower()
        prefixes = tuple(prefix for prefix in _OUR_PREFIXES if word.startswith(prefix))
        close = [word] if word in _KNOWN else difflib.get_close_matches(word, _MEANT, cutoff=_SIMILAR_NAME)
        found[name] = [*close, *(each for each in VARIABLES if each.startswith(prefixes))]
    for name in (name for name in map(str, given) if not is_known(name) and name not in found):
        close = difflib.get_close_matches(name.lower(), _OF_KUBESPRAY, n=1, cutoff=_ONE_LETTER_OFF)
        found.update({name: close} if close and not _is_used(name, given) else {})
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
