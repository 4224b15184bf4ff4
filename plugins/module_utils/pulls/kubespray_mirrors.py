"""`containerd_registries_mirrors`, written where Kubespray writes it. Those files get no mark of ours."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from ..host.errors import ProvisionError
from ..host.root import Root
from ..runtime import dumped
from .mirror import DOCKER_HUB, NO_MIRRORS, Mirror

VARIABLE = "containerd_registries_mirrors"
MODE = 0o640


class Registry(NamedTuple):
    prefix: str
    server: str
    mirrors: Sequence[Mirror]

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> Registry:
        return cls(given["prefix"], given["server"], [Mirror(**each) for each in given["mirrors"]])

    def text(self) -> str:
        hosts = "".join(mirror.table() for mirror in self.mirrors) or NO_MIRRORS
        return f"server = {dumped.toml(self.server)}\n{hosts}"


def lacking(root: Root, folder: str, registries: Sequence[Registry]) -> dict[str, str]:
    """Return the text of each file that does not say the same already, however Kubespray has laid it out."""
    texts = {f"{folder}/{registry.prefix}/hosts.toml": registry.text() for registry in registries}
    return {path: text for path, text in texts.items() if _meaning(root.read_optional(path) or "") != _meaning(text)}


def check_no_fallback(registries: Sequence[Registry]) -> None:
    """Refuse an entry that has mirrors and would ask its registry too. Kubespray would undo any change to its file."""
    for each in registries:
        itself = {each.prefix, DOCKER_HUB if each.prefix == "docker.io" else each.prefix}
        mirrors = [mirror for mirror in each.mirrors if mirror.host not in itself]
        if mirrors and (Mirror(each.server).host in itself or len(mirrors) < len(each.mirrors)):
            raise ProvisionError(
                f"image_pulls_fallback is false, but the entry {each.prefix} of {VARIABLE} falls back to the registry. "
                f"Give that entry `server: {mirrors[-1].url}`, and take the registry out of its mirrors."
            )


def _meaning(text: str) -> tuple[list[str], dict[dumped.Key, list[str]]]:
    values = {key: dumped.texts_in(value) for key, value in dumped.parse(text).items()}
    return list(dict.fromkeys(key[1] for key in values if key[0] == "host")), values
