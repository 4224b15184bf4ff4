"""The sizes of batches."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...module_utils.host.errors import ProvisionError, quoted


def parse_serial(given: object) -> list[str]:
    """Read `kubenode_serial` as Ansible reads `serial`. On a command line, a list may be written 1,5,10%."""
    items = given if isinstance(given, list) else str(given).strip("[] ").split(",")
    sizes = [str(item).strip("'\" ") for item in items]
    if not all(re.fullmatch(r"-?[0-9]{1,9}|[0-9]{1,3}%", size) for size in sizes):
        raise ProvisionError(
            f"kubenode_serial is {quoted(given)}. Give a number of nodes, a share such as 10%, or a list."
        )
    return sizes


def split(groups: Sequence[Sequence[str]], sizes: Sequence[str], less: int = 0) -> list[list[str]]:
    """Return batches that each stay within one group. Each has `less` hosts fewer than its size, but at least one.

    The last size repeats. As in Ansible, no size or 0 takes all that are left.
    """
    total = sum(map(len, groups))
    batches: list[list[str]] = []
    for hosts in groups:
        taken = 0
        while taken < len(hosts):
            size = sizes[min(len(batches), len(sizes) - 1)] if sizes else "0"
            count = max(1, total * int(size[:-1]) // 100) if size.endswith("%") else int(size)
            batches.append(list(hosts[taken : taken + max(1, count - less)] if count > 0 else hosts[taken:]))
            taken += len(batches[-1])
    return batches


def as_serial(batches: Sequence[Sequence[str]]) -> list[int]:
    """Return the shortest `serial` that makes a play take these batches. Ansible copies it for each of them."""
    sizes = [len(batch) for batch in batches] or [1]
    while len(sizes) > 1 and sizes[-1] == sizes[-2]:
        sizes.pop()
    return sizes
