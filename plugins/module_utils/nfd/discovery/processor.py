"""What a processor says about itself, in NFD's words."""

from __future__ import annotations

import re
from typing import NamedTuple

UNKNOWN_VENDOR = "VendorUnknown"


class Processor(NamedTuple):
    architecture: str
    flags: frozenset[str]
    vendor: str = UNKNOWN_VENDOR
    family: str = "0"
    model: str = "0"
    hypervisor: str = "none"
    """Empty if we cannot tell."""
    avx10_version: int = 0
    rdt: frozenset[str] = frozenset()
    sgx_bytes: int = 0
    base_megahertz: int = 0
    doubt: str = ""
    """Why this may say less than stock NFD would."""


def label_safe(text: str) -> str:
    return re.sub(r"[^-A-Za-z0-9_.]+", "_", text)
