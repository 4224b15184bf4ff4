"""The `storage` source."""

from __future__ import annotations

from .settings import Settings
from .source import Device, Feature, true_labels


def _disk(name: str, disk: Device) -> list[dict[str, str]]:
    return [{"name": name, **disk.attributes("queue/dax", "queue/rotational", "queue/nr_zones", "queue/zoned")}]


def _labels(disks: list[dict[str, str]], dummy: Settings) -> dict[str, str]:
    return true_labels({"nonrotationaldisk": any(disk.get("rotational") == "0" for disk in disks)})


FEATURES = [Feature("block", "instances", lambda machine: machine.devices("/sys/block", _disk), _labels)]
