"""What a source of features is made of."""

from __future__ import annotations

import errno
import os
from typing import Any, Callable, NamedTuple

from ...host.errors import ProvisionError
from ...host.root import Root
from ...kubelet.started import Start
from .processor import Processor
from .settings import Settings

MAX_DEVICES = 20000
# What sysfs answers for an attribute that does not apply, such as the speed of a link or a CPU that is down.
_NOT_APPLICABLE = (errno.ENOENT, errno.ENOTDIR, errno.EINVAL, errno.ENODEV, errno.ENXIO, errno.EOPNOTSUPP, errno.EBUSY)


class SourceContext(NamedTuple):
    root: Root
    settings: Settings
    processor: Callable[[], Processor]
    node_name: Callable[[], str | None]
    kubelet: Callable[[], Start]
    warn: Callable[[str], None]
    missed: Callable[[str], None]
    """Warn that a part could not be read. The worker then keeps this feature's last labels."""

    def devices(self, folder: str, read: Callable[[str, Device], list[dict[str, str]]]) -> list[dict[str, str]]:
        """Read each device in a sysfs folder, from its name and its own folder. One that fails costs only itself."""
        names = sorted(os.listdir(self.root.path(folder)))
        if len(names) > MAX_DEVICES:
            raise ProvisionError(
                f"{folder} lists {len(names)} devices, and the limit is {MAX_DEVICES}. Turn this source off."
            )
        found = []
        for name in names:
            try:
                found += read(name, Device(self.root, f"{folder}/{name}", self.missed))
            except OSError as error:
                # A device that was unplugged just now is no fault.
                if self.root.exists(f"{folder}/{name}"):
                    self.missed(f"Cannot read the device {folder}/{name}: {error.strerror}.")
        return found


class Device:
    """A folder of one-line files. With `missed`, an optional one that fails is reported and passed over."""

    def __init__(self, root: Root, folder: str, missed: Callable[[str], None] | None = None) -> None:
        self.path = root.path(folder)
        self._missed = missed

    def read(self, name: str) -> str:
        with open(f"{self.path}/{name}", "rb", buffering=0) as stream:
            return stream.read(4096).decode("utf-8", "replace").strip()

    def get(self, name: str) -> str | None:
        try:
            return self.read(name)
        except OSError as error:
            if error.errno not in _NOT_APPLICABLE:
                if not self._missed:
                    raise
                self._missed(f"Cannot read {self.path}/{name}: {error.strerror}.")
            return None

    def attributes(self, *names: str) -> dict[str, str]:
        """Return the attributes that the device has, each under the last part of its path."""
        values = ((os.path.basename(name), self.get(name)) for name in names)
        return {name: value for name, value in values if value is not None}


class Feature(NamedTuple):
    """One of NFD's features. Each is read alone, so one that fails affects no other."""

    name: str
    kind: str
    """`attributes` (a mapping), `instances` (a list of mappings) or `flags` (a list of names)."""
    read: Callable[[SourceContext], Any]
    """It returns None where the machine has no such feature."""
    labels: Callable[[Any, Settings], dict[str, str]] | None = None
    """From what `read` gave, the labels without their prefix and source."""


def each_as_label(prefix: str, but: tuple[str, ...] = ()) -> Callable[[dict[str, str], Settings], dict[str, str]]:
    return lambda found, dummy: {prefix + name: value for name, value in found.items() if name not in but}


def true_labels(conditions: dict[str, object]) -> dict[str, str]:
    return {name: "true" for name, holds in conditions.items() if holds}


def flag(value: object) -> str:
    return "true" if value else "false"
