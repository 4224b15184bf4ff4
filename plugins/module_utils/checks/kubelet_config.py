"""Judge a config before anything is touched."""

from __future__ import annotations

from ..host.errors import ProvisionError
from . import cgroups, effect, eviction, managers, paths, serving, vetting
from . import pod_sysctls as kernel
from .proposal import Proposal

_IF_MEANT = "If you mean that, set kubelet_verify_pod to false."


def review(proposal: Proposal, must_serve: bool) -> list[str]:
    """Refuse with every problem at once, or return the warnings.

    Without `must_serve`, the user accepts a node that runs pods but is cut off in some other way.
    """
    warnings = vetting.vet(proposal)
    problems = [*managers.problems(proposal), *eviction.problems(proposal), *serving.bad_values(proposal)]
    lacking = [
        *paths.problems(proposal),
        *cgroups.problems(proposal),
        *kernel.problems(proposal),
        *serving.ports_and_addresses(proposal),
    ]
    # The installer may yet provide what a node lacks before it joins.
    (problems if proposal.has_joined else warnings).extend(lacking)
    cut_off = list(serving.cut_off(proposal))
    if must_serve:
        problems += [f"{problem} {_IF_MEANT}" for problem in cut_off]
    else:
        warnings += cut_off
    if problems:
        raise ProvisionError("\n".join(problems))
    return [*warnings, *serving.warnings(proposal), *effect.warnings(proposal)]
