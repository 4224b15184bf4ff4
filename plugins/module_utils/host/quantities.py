"""Amounts as Kubernetes writes them."""

from __future__ import annotations

import math
import re

_FACTORS = {
    "": 1,
    "n": 1e-9,
    "u": 1e-6,
    "m": 0.001,
    **{letter: 1000**power for power, letter in enumerate("kMGTPE", 1)},
    **{f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)},
}
_AMOUNT = re.compile(rf"\+?((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{{1,2}})?)({'|'.join(_FACTORS)})")
SHARE = re.compile(r"(\d+\.?\d*|\.\d+)%")


def is_amount(text: object) -> bool:
    return bool(_AMOUNT.fullmatch(str(text)))


def amount(text: object) -> float:
    """Return the number in a text such as 500m, 1k or 4Gi, or 0 if there is none."""
    match = _AMOUNT.fullmatch(str(text))
    return float(match[1]) * _FACTORS[match[2]] if match else 0


def threshold(value: object, capacity: float) -> float:
    """Return an amount, or that share of `capacity`. The kubelet takes 100%, like 0%, to turn a signal off."""
    share = SHARE.fullmatch(str(value))
    return (0 if value == "100%" else capacity * float(share[1]) / 100) if share else amount(value)


def binary(size: int) -> str:
    """Write bytes with the largest unit that leaves a whole number, as in 2Mi."""
    unit = next((unit for unit in ("Pi", "Ti", "Gi", "Mi", "Ki") if size % _FACTORS[unit] == 0), "")
    return f"{size // _FACTORS[unit]}{unit}"


def canonical(text: str) -> str:
    """Spell an amount as the API server does, so that 1000 is 1k and 1024Mi is 1Gi."""
    number = amount(text)
    if text.endswith("i") and number % 1024 == 0 and number:
        return binary(int(number))
    if number % 1:
        return f"{math.ceil(round(number * 1000, 6))}m"
    unit = next((unit for unit in "PTGMk" if number and number % _FACTORS[unit] == 0), "")
    return f"{int(number // _FACTORS[unit])}{unit}"
