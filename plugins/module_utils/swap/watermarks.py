"""`swap_tune`: make the kernel swap before the kubelet evicts.

The kernel starts to swap when free memory falls to its low watermark, and lets it fall no further than
`min_free_kbytes`. The kubelet evicts below its own threshold, which therefore has to lie under both.
"""

from __future__ import annotations

import math

from ..host import proc
from ..host.root import Root
from ..tuning import sysctl_keys, sysctls
from .size import MEBIBYTE

_FILE = sysctls.file_of("swap")
_MIN_FREE = "vm.min_free_kbytes"
_SCALE = "vm.watermark_scale_factor"
_FREE_SHARE = 0.03
_LEAST_FREE = 64 * MEBIBYTE
_MOST_FREE = 1024 * MEBIBYTE
_THRESHOLD_SHARE = 0.75
# The scale is the distance from one watermark to the next, in ten thousandths of memory.
_LEAST_SCALE = 200


def least_free(root: Root) -> int:
    """Return the bytes that the kernel is to keep free. A size that we have set stays through a kernel update."""
    sizes = [min(max(int(memory * _FREE_SHARE), _LEAST_FREE), _MOST_FREE) for memory in proc.nominal_memory(root)]
    sizes = [max(size // MEBIBYTE * MEBIBYTE, _own(root, _MIN_FREE) * 1024) for size in sizes]
    ours = sysctl_keys.in_file(root, _FILE).get(_MIN_FREE)
    return next((size for size in sizes if ours and str(size // 1024) == ours.value), sizes[0])


def highest_threshold(root: Root) -> int:
    return int(least_free(root) * _THRESHOLD_SHARE) // MEBIBYTE * MEBIBYTE


def values(root: Root, kept_from_pods: float) -> dict[str, str]:
    """Return the sysctls that make the kernel swap in time.

    `kept_from_pods` is the reserved memory plus the eviction threshold, in bytes. The kubelet evicts once pods use all
    the rest, so swapping has to begin while that much is still free.
    """
    free = least_free(root)
    gaps = (max(kept_from_pods - free, 0) / memory for memory in proc.nominal_memory(root))
    scales = [min(_LEAST_SCALE + 100 * math.ceil(100 * gap), _most_scale(root)) for gap in gaps]
    scales = [max(scale, _own(root, _SCALE)) for scale in scales]
    ours = sysctl_keys.in_file(root, _FILE).get(_SCALE)
    scale = next((scale for scale in scales if ours and str(scale) == ours.value), scales[0])
    return {"vm.swappiness": "60", _MIN_FREE: str(free // 1024), _SCALE: str(scale)}


def _own(root: Root, name: str) -> int:
    """Return the value that the machine has by itself, which we never lower."""
    return int(sysctls.without(root, _FILE, name) or 0)


def _most_scale(root: Root) -> int:
    """Return the highest scale that this kernel takes."""
    return 2000 if proc.kernel_release(root) >= (5, 17) else 1000
