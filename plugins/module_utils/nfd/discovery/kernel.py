"""The `kernel` source."""

from __future__ import annotations

import gzip
import re
import zlib

from ...host.errors import ProvisionError
from .settings import Settings
from .source import Device, Feature, SourceContext, each_as_label, flag, true_labels

_VERSION = re.compile(r"(?P<major>\d+)(?:\.(?P<minor>\d+))?(?:\.(?P<revision>\d+))?.*")
# In stock NFD's order.
_CONFIG_FILES = (
    "/proc/config.gz",
    "/usr/src/linux-{}/.config",
    "/usr/src/linux-rt-{}/.config",
    "/usr/src/linux/.config",
    "/usr/lib/modules/{}/config",
    "/usr/lib/ostree-boot/config-{}",
    "/usr/lib/kernel/config-{}",
    "/usr/src/linux-headers-{}/.config",
    "/lib/modules/{}/build/.config",
    "/usr/src/linux-rt-headers-{}/.config",
    "/boot/config-{}",
)


def _release(machine: SourceContext) -> str:
    return machine.root.read("/proc/sys/kernel/osrelease").strip()


def _version(machine: SourceContext) -> dict[str, str]:
    full = re.sub(r"[^-A-Za-z0-9_.]", "_", _release(machine)).strip("-_.")
    match = _VERSION.fullmatch(full)
    return {"full": full, **(match.groupdict("") if match else {})}


def _config(machine: SourceContext) -> dict[str, str]:
    release = (machine.root.read_optional("/proc/sys/kernel/osrelease") or "").strip()
    for path in filter(None, [machine.settings.kconfig_file, *(pattern.format(release) for pattern in _CONFIG_FILES)]):
        try:
            with (gzip.open if path.endswith(".gz") else open)(machine.root.path(path), "rb") as stream:
                text = stream.read().decode("utf-8", "replace")
        except (OSError, EOFError, zlib.error):
            continue
        return {name: value.strip('"') for name, value in re.findall(r"^CONFIG_([^=\n]+)=(.*)", text, re.MULTILINE)}
    raise ProvisionError(f"There is no /proc/config.gz or /boot/config-{release}. Set sources.kernel.kconfigFile.")


def _config_labels(config: dict[str, str], settings: Settings) -> dict[str, str]:
    chosen = (name for name in settings.kconfig_options if name in config)
    return {f"config.{name}": "true" if config[name] in ("y", "m") else config[name] for name in chosen}


def _loaded_modules(machine: SourceContext) -> list[str] | None:
    listing = machine.root.read_optional("/proc/modules")
    # A kernel built without modules has no such file.
    return None if listing is None else sorted(re.findall(r"^\S+", listing, re.MULTILINE))


def _enabled_modules(machine: SourceContext) -> list[str]:
    built_in = machine.root.read(f"/lib/modules/{_release(machine)}/modules.builtin")
    return sorted({*(_loaded_modules(machine) or ()), *re.findall(r"([^/\s]+)\.ko\s*$", built_in, re.MULTILINE)})


def _selinux(machine: SourceContext) -> dict[str, str]:
    return {"enabled": flag(Device(machine.root, "/sys/fs/selinux").get("enforce") == "1")}


FEATURES = [
    Feature("version", "attributes", _version, each_as_label("version.")),
    Feature("config", "attributes", _config, _config_labels),
    Feature("loadedmodule", "flags", _loaded_modules),
    Feature("enabledmodule", "flags", _enabled_modules),
    Feature(
        "selinux",
        "attributes",
        _selinux,
        lambda found, dummy: true_labels({"selinux.enabled": found["enabled"] == "true"}),
    ),
    Feature(
        "kvm", "attributes", lambda machine: {"enabled": flag(machine.root.exists("/sys/devices/virtual/misc/kvm"))}
    ),
]
