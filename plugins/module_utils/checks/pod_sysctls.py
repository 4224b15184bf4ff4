"""The sysctls that pods may set."""

from __future__ import annotations

from typing import Iterator

from .proposal import Proposal

_NAMESPACED = ("kernel.shm", "kernel.msg", "kernel.sem", "kernel.domainname", "fs.mqueue.", "net.", "user.")


def problems(proposal: Proposal) -> Iterator[str]:
    for pattern in proposal.new_value("allowedUnsafeSysctls") or []:
        if not pattern.replace("/", ".").startswith(_NAMESPACED):
            yield (
                f"allowedUnsafeSysctls has {pattern}, which no pod can have for itself, so the kubelet would not "
                "start. Remove it, and set it with node_tuning_sysctls."
            )
