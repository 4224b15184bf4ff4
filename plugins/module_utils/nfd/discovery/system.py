"""The `system` source."""

from __future__ import annotations

import re

from .source import Device, Feature, SourceContext

_LABELLED = ("ID", "VERSION_ID", "VERSION_ID.major", "VERSION_ID.minor")
# Serial numbers and the UUID are left out, as in stock NFD.
_DMI = [
    *(f"bios_{name}" for name in ("date", "vendor", "version")),
    *(f"board_{name}" for name in ("asset_tag", "name", "vendor", "version")),
    *(f"chassis_{name}" for name in ("asset_tag", "type", "vendor", "version")),
    *(f"product_{name}" for name in ("family", "name", "sku", "version")),
    "sys_vendor",
]


def _os_release(machine: SourceContext) -> dict[str, str]:
    root = machine.root
    only_in_usr = not root.exists("/etc/os-release") and root.exists("/usr/lib/os-release")
    text = root.read("/usr/lib/os-release" if only_in_usr else "/etc/os-release")
    release = {key: value.strip().strip("\"'") for key, value in re.findall(r"^(\w+)=(.+)", text, re.MULTILINE)}
    match = re.fullmatch(r"(?P<major>\d+)(?:\.(?P<minor>\d+))?(?:\..*)?", release.get("VERSION_ID", ""))
    parts = match.groupdict() if match else {}
    return {**release, **{f"VERSION_ID.{part}": number for part, number in parts.items() if number}}


def _name(machine: SourceContext) -> dict[str, str]:
    name = machine.node_name()
    return {"nodename": name} if name else {}


FEATURES = [
    Feature(
        "osrelease",
        "attributes",
        _os_release,
        lambda found, dummy: {f"os_release.{key}": found[key] for key in _LABELLED if key in found},
    ),
    Feature("name", "attributes", _name),
    Feature(
        "dmiid",
        "attributes",
        lambda machine: Device(machine.root, "/sys/devices/virtual/dmi/id").attributes(*_DMI) or None,
    ),
]
