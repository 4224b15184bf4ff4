"""Swap sizes as people write them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..host.errors import ProvisionError, quoted

MEBIBYTE = 1024 * 1024
_MEBIBYTES = {"m": 1, "g": 1024, "t": 1024 * 1024}


class Size(NamedTuple):
    amount: float
    is_percent: bool

    def mebibytes(self, memory: int, existing: list[int]) -> int:
        if not self.is_percent:
            return round(self.amount)
        exact = max(1, round(memory / MEBIBYTE * self.amount / 100))
        # The memory that the kernel reports moves a little with each kernel, which is no reason to resize.
        return next((size for size in existing if abs(size - exact) <= exact * 0.02), exact)


def parse(value: object) -> Size:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(?:(%)|([mgt])i?b?)", str(value).strip().lower())
    if match:
        size = Size(float(match[1]) * _MEBIBYTES.get(match[3], 1), bool(match[2]))
        if size.amount >= 1:
            return size
    raise ProvisionError(
        f"swap_size is {quoted(value)}. Give at least 1M, with a unit, as in 512M or 4G, "
        "or a share of memory, as in 50%. To remove the swap, set swap_state to absent."
    )
