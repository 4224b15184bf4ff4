"""Amounts as Kubernetes writes them."""

from __future__ import annotations

import re

_FACTORS = {
    "": 1,
    "m": 0.001,
    **{letter: 1000**power for power, letter in enumerate("kMGTPE", 1)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)},
}


def amount(text: object) -> float:
    """Return the number in a text such as 500m, 1k or 4Gi, or 0 if there is none."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+(?:[eE][0-9]{1,2})?)([A-Za-z]{0,2})", str(text))
    return float(match[1]) * _FACTORS.get(match[2], 0) if match else 0
