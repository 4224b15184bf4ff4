"""One mirror, and its table in a hosts.toml."""

from __future__ import annotations

import os
from typing import Any, Mapping, NamedTuple, Sequence
from urllib.parse import urlsplit

from ..runtime.dumped import dotted, toml

DOCKER_HUB = "registry-1.docker.io"
"""The host that containerd asks for docker.io."""

NO_MIRRORS = "[host]\n"
"""containerd 1.6 and 1.7 ignore a whole hosts.toml that has no table `host`."""


class Mirror(NamedTuple):
    url: str
    ca: Sequence[str] = ()
    """Each is a path on the node, or a certificate itself."""
    client: Sequence[Sequence[str]] = ()
    """Pairs of the paths of a certificate and its key. The second is empty if one file has both."""
    header: Mapping[str, Sequence[str]] = {}
    skip_verify: bool | None = None
    override_path: bool | None = None
    capabilities: Sequence[str] = ("pull", "resolve")

    @property
    def host(self) -> str:
        return urlsplit(self.address).netloc

    @property
    def address(self) -> str:
        """The URL with a scheme, which Kubespray's list may leave out."""
        return self.url if "://" in self.url else f"https://{self.url}"

    def with_files(self, stem: str) -> tuple[Mirror, dict[str, str]]:
        """Return the mirror with a path for each certificate, and the files to write, whose names start with `stem`."""
        paths = [
            each if os.path.isabs(each) else f"{stem}{f'-{number}' * bool(number)}.pem"
            for number, each in enumerate(self.ca)
        ]
        return self._replace(ca=paths), {path: each for path, each in zip(paths, self.ca) if path != each}

    def table(self) -> str:
        name = f"host.{toml(self.url)}"
        return f"[{name}]\n{_lines({'capabilities': self.capabilities})}{self.options(f'{name}.header')}"

    def as_server(self) -> str:
        """Return the top of a hosts.toml in which this mirror takes the place of the registry itself."""
        return f"server = {toml(self.url)}\n{self.options()}"

    def options(self, header_table: str = "header") -> str:
        options = {
            "override_path": self.override_path,
            "skip_verify": self.skip_verify,
            "ca": self.ca[0] if len(self.ca) == 1 else self.ca or None,
            "client": self.client or None,
        }
        return _lines(options) + (f"[{header_table}]\n{_lines(self.header)}" if self.header else "")


def _lines(values: Mapping[str, Any]) -> str:
    return "".join(f"{dotted((key,))} = {toml(value)}\n" for key, value in values.items() if value is not None)
