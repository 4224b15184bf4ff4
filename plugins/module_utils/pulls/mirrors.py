"""containerd's hosts.toml files, which it reads anew for each pull."""

from __future__ import annotations

import json
from typing import Mapping, Sequence
from urllib.parse import urlsplit

from ..host.errors import ProvisionError, some
from ..host.root import Root
from ..host.units import HEADER
from ..runtime import downloads
from ..runtime.overlay import UnsafeError
from ..runtime.settings import images_table

DEFAULT_FOLDER = "/etc/containerd/certs.d"
Mirrors = Mapping[str, Sequence[Mapping[str, str]]]
"""For each registry, its mirrors. Each has a `url`, and may have a `ca`: a certificate, or its path."""


def folder_of(values: Mapping[str, str]) -> str:
    return values.get(_key(values), "").partition(":")[0] or DEFAULT_FOLDER


def settings_for(values: Mapping[str, str]) -> dict[str, str]:
    """Return what containerd needs to read the folder. Its transfer service takes a list of folders for one name."""
    named = values.get(_key(values), "")
    is_read = bool(named) and not (":" in named and downloads.uses_transfer(values))
    return {} if is_read else {_key(values): folder_of(values)}


def check_can_read(root: Root, values: Mapping[str, str], our_files: Sequence[str]) -> None:
    """containerd's dump shows neither of these. `values` are those in effect now, ours included."""
    if downloads.has_inline(values, "mirrors"):
        raise UnsafeError("it does not start with both that and the mirrors in its config")
    folder = folder_of(values)
    others = [name for name in root.names(folder) if f"{folder}/{name}/hosts.toml" not in our_files]
    if others and not values.get(_key(values)):
        raise UnsafeError(f"it would then also read {some(others)} in {folder}")


def files(root: Root, folder: str, wanted: Mirrors, our_files: Sequence[str]) -> dict[str, str]:
    """Return the text of each file, with a certificate before the file that names it."""
    texts = {}
    for registry, mirrors in wanted.items():
        _check_is_free(root, folder, registry, our_files)
        lines = [HEADER]
        for number, mirror in enumerate(mirrors, 1):
            lines += [f"[host.{json.dumps(mirror['url'])}]", 'capabilities = ["pull", "resolve"]']
            if urlsplit(mirror["url"]).path.startswith("/v2/"):
                lines.append("override_path = true")
            authority = mirror.get("ca", "")
            if authority.startswith("/") and not root.exists(authority):
                raise ProvisionError(f"image_pulls_mirrors names {authority}, which is not on the node. Put it there.")
            if authority and not authority.startswith("/"):
                path = f"{folder}/{registry}/kubenode-{number}.pem"
                texts[path] = authority
                authority = path
            if authority:
                lines.append(f"ca = {json.dumps(authority, ensure_ascii=False)}")
        texts[f"{folder}/{registry}/hosts.toml"] = "\n".join([*lines, ""])
    return texts


def _check_is_free(root: Root, folder: str, registry: str, our_files: Sequence[str]) -> None:
    """Beside a hosts.toml, containerd would no longer read a ca.crt or client.cert."""
    host, colon, port = registry.rpartition(":")
    places = [f"{folder}/{name}" for name in (registry, *([f"{host}_{port}_"] if colon else []))]
    others = [f"{place}/{name}" for place in places for name in root.names(place) if f"{place}/{name}" not in our_files]
    if others:
        raise ProvisionError(
            f"image_pulls_mirrors has {registry}, for which someone else has written {some(others)}. "
            "Remove that, or add the mirror there and not here."
        )


def _key(values: Mapping[str, str]) -> str:
    return f"{images_table(values)}.registry.config_path"
