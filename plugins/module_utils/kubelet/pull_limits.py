"""What limits image pulls on a node: the kubelet's slots, its rate, or the runtime."""

from __future__ import annotations

from ..runtime import downloads
from ..runtime.settings import Runtime
from .config import UNLIMITED, Config

_DEFAULT_RATE = {"registryPullQPS": 5, "registryBurst": 10}


def slots_of(settings: Config) -> int:
    """Return how many pulls at once a kubelet runs. `settings` has its defaults filled in."""
    cap = settings.get("maxParallelImagePulls")
    return 1 if settings["serializeImagePulls"] else cap if isinstance(cap, int) else UNLIMITED


def rate_for(slots: int, others: Config) -> Config:
    """Return the rate that these slots need, since a pull beyond it fails. A field that `others` sets stays."""
    if others.get("registryPullQPS") == 0:
        return {}
    if slots == UNLIMITED:
        return {} if others.keys() & _DEFAULT_RATE.keys() else {"registryPullQPS": 0}
    # This lets every slot begin a pull each second, and twice in the first.
    needed = {"registryPullQPS": slots, "registryBurst": min(2 * slots, UNLIMITED)}
    return {field: value for field, value in needed.items() if field not in others and value > _DEFAULT_RATE[field]}


def limits(settings: Config, runtime: Runtime | None) -> dict[str, object]:
    """Return each limit on pulls, with None for no limit. `settings` has its defaults filled in."""
    slots = settings.get("maxParallelImagePulls")
    per_second = settings.get("registryPullQPS", _DEFAULT_RATE["registryPullQPS"]) or None
    burst = (settings.get("registryBurst") or _DEFAULT_RATE["registryBurst"]) if per_second else None
    limit = downloads.limit_of(runtime.values) if runtime and runtime.is_containerd else None
    candidates = {
        "slots": None if slots == UNLIMITED else slots,
        "rate": burst,
        "runtime": limit.maximum if limit and limit.is_shared else None,
    }
    binding = {name: count for name, count in candidates.items() if count}
    tightest = min(binding, key=binding.__getitem__, default=None)
    return {
        "at_once": binding[tightest] if tightest else None,
        "limited_by": tightest,
        "slots": candidates["slots"],
        "per_second": per_second,
        "burst": burst,
        "runtime": runtime.name if runtime else None,
        "downloads": (limit.maximum or None) if limit else None,
        "downloads_are_shared": limit.is_shared if limit else None,
    }
