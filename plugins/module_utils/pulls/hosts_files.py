"""containerd's hosts.toml files, which it reads anew for each pull.

It uses only the first folder that it finds for a registry. So a file of ours repeats what it would otherwise hide.
"""

from __future__ import annotations

import os
import re
from typing import Collection, Mapping, Sequence

from ..host.errors import ProvisionError, Refusals, some
from ..host.root import Root
from ..host.units import HEADER
from ..runtime import dumped
from ..runtime.dumped import Dump, toml
from .mirror import DOCKER_HUB, NO_MIRRORS, Mirror

DEFAULT = "_default"
NO_FALLBACK = "# image_pulls_fallback is false, so the last mirror also stands for the registry itself."
_FILE = "hosts.toml"
KEPT = "hosts.toml.before-kubenode"
"""Beside a file that we have adopted, that file as it was. containerd does not read it."""
_OF_RANCHER = "/agent/etc/"
_OUR_CERTIFICATE = re.compile(r"kubenode-[\d-]+\.pem")
_HOST = r"""\s*['"]?host['"]?\s*\.\s*"""
Mirrors = Mapping[str, Sequence[Mirror]]


class HostsFiles:
    def __init__(
        self, root: Root, folders: Sequence[str], inline: Dump, planned: Collection[str], lapsing: Sequence[str]
    ) -> None:
        """Describe the files of `folders`, in the first of which ours go.

        `inline` are the mirrors in containerd's config. The registries of `planned` are yet to get a folder. containerd
        stops reading the folders of `lapsing`, so our files repeat all that others have there.
        """
        self._root = root
        self._folders = folders
        self.folder = folders[0]
        self._inline = inline
        self._planned = planned
        self._carried = sorted({name for folder in lapsing for name in self.of_others(folder)})

    def texts(self, wanted: Mirrors, falls_back: bool, may_adopt: Collection[str] = ()) -> dict[str, str]:
        """Return the text of each file, with a certificate before the file that names it.

        Unless it `falls_back`, containerd asks a registry that has mirrors of ours only through its mirrors.
        For the registries of `may_adopt`, our file takes the place of another's.
        """
        refusals = Refusals()
        with refusals.collecting():
            if wanted.get(DEFAULT):
                self._check_default_is_used(wanted)
        everywhere = wanted.get(DEFAULT, [])
        texts = {}
        kept: Mirrors = {**dict.fromkeys(self._carried, ()), **dict.fromkeys(self.inline_registries(), everywhere)}
        for registry, mirrors in {**kept, **wanted}.items():
            if mirrors or self._needs_a_folder(registry, bool(everywhere)):
                with refusals.collecting():
                    self._check_is_free(registry, registry in may_adopt)
                    texts.update(self._of(registry, mirrors, falls_back))
        refusals.raise_any()
        return texts

    def place_of(self, registry: str) -> str:
        """Return the folder for a registry's file. containerd prefers `host_5000_` to `host:5000`."""
        places = [f"{self.folder}/{name}" for name in _names_of(registry)]
        return next((place for place in places if self._root.exists(place)), places[-1])

    def inline_registries(self) -> list[str]:
        return sorted({DEFAULT if key[1] == "*" else key[1] for key in self._inline})

    def of_others(self, folder: str) -> list[str]:
        """Return the registries for which others have made a folder in this one."""
        names = {*self._root.names(folder), *(self._planned if folder == self.folder else ())}
        places = {name: f"{folder}/{name}" for name in names}
        is_theirs = {name: self._theirs_in(place) or not self._root.names(place) for name, place in places.items()}
        found = (name for name in names if is_theirs[name] and not os.path.isfile(self._root.path(places[name])))
        return sorted(re.sub(r"_(\d+)_$", r":\1", name) for name in found)

    def used_without_ours(self, registry: str) -> tuple[str, str]:
        """Return the file or folder that containerd would use for a registry, and what that says as a hosts.toml."""
        if self._inline:
            return "", self._from_inline(registry)
        for place in (f"{folder}/{name}" for folder in self._folders for name in (*_names_of(registry), DEFAULT)):
            theirs = self._theirs_in(place)
            file = next((name for name in (_FILE, KEPT) if name in theirs), None)
            if file:
                return f"{place}/{_FILE}", _with_absolute_paths(self._root.read(f"{place}/{file}"), place)
            if theirs:
                return place, _from_certificates(place, theirs).options()
        return "", ""

    def _of(self, registry: str, mirrors: Sequence[Mirror], falls_back: bool) -> dict[str, str]:
        place = self.place_of(registry)
        source, theirs = self.used_without_ours(registry)
        top, tables = _split(theirs)
        note = f"# It repeats {source or 'the mirrors of config.toml'}, which containerd would no longer read.\n"
        if source == f"{place}/{_FILE}":
            # The inventory names an adopted file's mirrors. What the file says of the registry itself stays.
            tables = []
            note = f"# It takes the place of the file that is now {KEPT}.\n"
        texts = {}
        ours = []
        for number, given in enumerate(mirrors, 1):
            mirror, certificates = given.with_files(f"{place}/kubenode-{number}")
            texts.update(certificates)
            ours.append(mirror.table())
            tables = [
                table for table in tables if not re.search(rf"""{_HOST}['"]{re.escape(mirror.url)}/?['"]""", table)
            ]
            if not falls_back:
                # containerd asks the `server` last, and that is the registry itself unless the file names another.
                top = f"{NO_FALLBACK}\n{mirror.as_server()}"
        if mirrors and not falls_back:
            itself = re.escape(DOCKER_HUB if registry == "docker.io" else registry)
            tables = [table for table in tables if not re.search(rf"""{_HOST}['"](\w+://)?{itself}[/'"]""", table)]
        # A `_default` such as Spegel's is for what the cluster has already, and so is asked first.
        is_first = source.endswith(f"/{DEFAULT}/{_FILE}")
        hosts = "".join(tables + ours if is_first else ours + tables) or NO_MIRRORS
        texts[f"{place}/{_FILE}"] = f"{HEADER}\n{note * bool(theirs)}{top}{hosts}"
        return texts

    def _needs_a_folder(self, registry: str, has_default: bool) -> bool:
        """Return whether a registry with no mirrors needs a folder, to stay out of `_default` or keep what it has."""
        has_settings = registry in (*self.inline_registries(), *self._carried)
        return (has_default or has_settings) and registry not in self.of_others(self.folder)

    def _theirs_in(self, place: str) -> list[str]:
        names = [name for name in self._root.names(place) if not _OUR_CERTIFICATE.fullmatch(name)]
        return [name for name in names if not is_ours(self._root, f"{place}/{name}")]

    def _check_is_free(self, registry: str, may_adopt: bool) -> None:
        file = f"{self.place_of(registry)}/{_FILE}"
        if not self._root.exists(file) or is_ours(self._root, file):
            return
        found = f"image_pulls_mirrors needs a file for {registry}, but another tool has written {file}."
        if registry in self._planned or _OF_RANCHER in self.folder:
            raise ProvisionError(f"{found} Give the mirror to {self._other_tool()}, which writes that file anew.")
        if os.path.islink(os.path.join(self._root.path(os.path.dirname(file)), _FILE)):
            raise ProvisionError(f"{found} That is a link, which we could not give back. Put a copy in its place.")
        if not may_adopt:
            raise ProvisionError(
                f"{found} Give the mirror to {self._other_tool()}, or set kubenode_adopt: true to take the file over."
            )

    def _check_default_is_used(self, wanted: Mirrors) -> None:
        own = {name for folder in self._folders for name in self.of_others(folder)} - {*wanted}
        if own:
            raise ProvisionError(
                f"image_pulls_mirrors has {DEFAULT}, which cannot serve {some(sorted(own))} beside the folder that "
                f"another tool has made for it. Give the mirror to {self._other_tool()} too. Then, or to do without, "
                f"list each such registry with no mirrors, as in {min(own)}: []."
            )

    def _other_tool(self) -> str:
        if _OF_RANCHER in self.folder:
            return "registries.yaml"
        is_kubespray = self._root.exists("/etc/kubernetes/kubelet.env")
        return "Kubespray's containerd_registries_mirrors" if is_kubespray else "that tool"

    def _from_inline(self, registry: str) -> str:
        def secured(url: str) -> Mirror:
            address = url if "://" in url else f"https://{url}"
            tls = dumped.below(self._inline, ("configs", Mirror(address).host, "tls"))
            ca, certificate, key = (dumped.text_at(tls, f"{name}_file") for name in ("ca", "cert", "key"))
            return Mirror(
                address,
                ca=[ca] * bool(ca),
                client=[[certificate, key]] * bool(certificate),
                skip_verify=tls.get(("insecure_skip_verify",)) == "true" or None,
                override_path=bool(re.search(r"//[^/]+/.", address)) or None,
            )

        listed = self._inline.get(("mirrors", registry, "endpoint")) or self._inline.get(
            ("mirrors", "*", "endpoint"), ""
        )
        return secured(registry).options() + "".join(
            secured(url).table() for url in dict.fromkeys(dumped.texts_in(listed))
        )


def is_ours(root: Root, path: str) -> bool:
    """Return whether a file still has our mark. A certificate has that in its name."""
    if os.path.basename(path) == _FILE:
        return (root.read_optional(path) or "").startswith(HEADER)
    neighbour = f"{os.path.dirname(path)}/{_FILE}"
    is_used_by_others = not is_ours(root, neighbour) and os.path.basename(path) in (root.read_optional(neighbour) or "")
    return bool(_OUR_CERTIFICATE.fullmatch(os.path.basename(path))) and not is_used_by_others


def summary(text: str | None) -> str:
    """Return the URLs of a file's mirrors. The rest of it may hold a secret, also one of others."""
    urls = ", ".join(re.findall(rf"""(?m)^\s*\[{_HOST}['"]([^'"]+)['"]\s*\]""", text or "")) or "none"
    return f"{urls} with no fallback" if NO_FALLBACK in (text or "") else urls


def _split(text: str) -> tuple[str, list[str]]:
    """Return what a file says of the registry itself, with its headers, and its tables for mirrors."""
    text = text if text.endswith("\n") or not text else f"{text}\n"
    top, *tables = re.split(r"""(?m)^(?=\s*\[\s*['"]?(?:host|header)['"]?\s*[.\]])""", text)
    headers = [table for table in tables if re.match(r"""\s*\[\s*['"]?header""", table)]
    return "".join([top, *headers]), [table for table in tables if table not in headers]


def _names_of(registry: str) -> list[str]:
    host, colon, port = registry.rpartition(":")
    return [f"{host}_{port}_", registry] if colon else [registry]


def _from_certificates(place: str, names: Sequence[str]) -> Mirror:
    """Return the certificates of a folder with no hosts.toml, which containerd reads as Docker does."""
    stems = [name[: -len(".cert")] for name in names if name.endswith(".cert")]
    client = [[f"{place}/{stem}.cert", f"{place}/{stem}.key" * (f"{stem}.key" in names)] for stem in stems]
    return Mirror("", ca=[f"{place}/{name}" for name in names if name.endswith(".crt")], client=client)


def _with_absolute_paths(text: str, place: str) -> str:
    def absolute(quoted: re.Match[str]) -> str:
        path = dumped.unquoted(quoted[0])
        return toml(path and os.path.join(place, path))

    return re.sub(r"(?m)^\s*(ca|client)\s*=.*", lambda line: re.sub(r"""\"[^"]*"|'[^']*'""", absolute, line[0]), text)
