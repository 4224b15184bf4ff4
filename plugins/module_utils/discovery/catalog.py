"""Every source that reads the machine itself."""

from __future__ import annotations

from . import kernel, memory, system

SOURCES = {"kernel": kernel.FEATURES, "memory": memory.FEATURES, "system": system.FEATURES}
