"""Huge pages that are set aside now and at each boot. Sizes are in bytes."""

from __future__ import annotations

import re
from typing import Iterator, Mapping

from ..engine.actions import Action, set_kernel_value, write
from ..host import proc
from ..host.page_pool import counts, path_of, resource
from ..host.quantities import binary
from ..host.root import Root
from ..host.units import HEADER

FILE = "/etc/tmpfiles.d/kubenode-hugepages.conf"
_NOTE = "# Without this file: "
_WHEN_SHORT = (
    "The kernel found no more free memory in pieces of that size, or pages that were to go are in use. "
    "Ask for another number, or drain and reboot the node first."
)


def problems(root: Root, wanted: Mapping[int, int], must_stay_free: float) -> Iterator[str]:
    present = counts(root)
    for size in sorted(wanted.keys() - present.keys()):
        offered = f"Use {' or '.join(map(binary, present))}." if present else "Remove it."
        yield f"node_tuning_hugepages has {binary(size)}, a size that this kernel does not offer. {offered}"
    more = sum(size * (count - present[size]) for size, count in wanted.items() if size in present)
    free = proc.memory(root, "MemAvailable") - must_stay_free
    if more > max(free, 0):
        yield (
            f"node_tuning_hugepages asks for {more / 2**20:.0f}Mi more, but only {max(free, 0) / 2**20:.0f}Mi can be "
            "taken before pods are evicted. Ask for fewer, or drain the node first."
        )


def actions(root: Root, wanted: Mapping[int, int]) -> list[Action]:
    if not (wanted or root.exists(FILE)):
        return []
    present = counts(root)
    noted = re.findall(rf"(?m)^{_NOTE}(\d+)\nw! \S+-(\d+)kB/", root.read_optional(FILE) or "")
    originals = {int(kibibytes) * 1024: int(count) for count, kibibytes in noted}
    # The largest pages come first, while memory is least broken up.
    lines = [
        f"{_NOTE}{originals.get(size, present[size])}\nw! {path_of(size)} - - - - {wanted[size]}"
        for size in sorted(wanted, reverse=True)
    ]
    steps = write(root, FILE, "\n".join([HEADER, *lines, ""]) if wanted else None)
    targets = {size: count for size, count in {**originals, **wanted}.items() if size in present}
    for size in sorted(targets, key=lambda size: (targets[size] > present[size], -size)):
        steps += set_kernel_value(root, resource(size), path_of(size), str(targets[size]), _WHEN_SHORT)
    return steps
