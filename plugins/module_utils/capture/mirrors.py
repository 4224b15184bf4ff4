"""The mirrors that people have given containerd."""

from __future__ import annotations

import os
import re
from typing import Any, Collection, Iterator
from urllib.parse import urlsplit

from ..host.errors import some
from ..host.root import Root
from ..pulls import hosts_files
from ..pulls.asking import is_on_loopback
from ..pulls.hosts_files import DEFAULT, HostsFiles
from ..pulls.mirror import DOCKER_HUB, Mirror
from ..runtime import dumped, fragments, hosts_folders, tables
from ..runtime.overlay import Overlay
from . import hosts_toml
from .item import Item

VARIABLE = "image_pulls_mirrors"
_KEYS = {"capabilities", "ca", "client", "header", "skip_verify", "override_path"}


def find(root: Root, containerd: Overlay, of_inventory: Collection[str]) -> Iterator[Item]:
    """Yield each registry's mirrors, but for those `of_inventory`, which Kubespray's own variable has."""
    folders = hosts_folders.read(containerd.present.values, containerd.release)
    inline = {} if folders else fragments.inline_mirrors(containerd.theirs)
    files = HostsFiles(root, folders or [hosts_folders.USUAL], inline, (), ())
    with_folders = {name for folder in folders for name in files.of_others(folder)}
    items = {}
    for registry in sorted({*with_folders, *files.inline_registries()}.difference(of_inventory)):
        source, text = files.used_without_ours(registry)
        if source.endswith(f"/{DEFAULT}/hosts.toml") == (registry == DEFAULT) or inline:
            items[registry] = _item(root, registry, source or containerd.their_file, text)
    is_left_out = {registry: not item or bool(item.why_not) for registry, item in items.items()}
    if not is_left_out.get(DEFAULT, True):
        # Mirrors for every registry are refused unless those with a folder of their own are named.
        for registry in sorted(name for name in with_folders if is_left_out.get(name, True)):
            yield Item(VARIABLE, registry, [], f"its own folder, which hides {DEFAULT}")
    yield from filter(None, items.values())


def logins(containerd: Overlay) -> Iterator[Item]:
    configs = dumped.below(containerd.theirs, (*tables.images(containerd.theirs), "registry", "configs"))
    for host in sorted({key[0] for key, value in configs.items() if key[1:2] == ("auth",) and dumped.unquoted(value)}):
        yield Item("image_pulls_logins", host, None, containerd.their_file, "The login stays in that file.")


def _item(root: Root, registry: str, source: str, text: str) -> Item | None:
    if hosts_files.is_ours(root, source):
        return None
    item = Item(VARIABLE, registry, None, source)
    try:
        hosts = dict(hosts_toml.parse(text).get("host", {}))
        mirrors = [_mirror(registry, url, dict(fields), os.path.dirname(source)) for url, fields in hosts.items()]
    except (ValueError, TypeError, AttributeError):
        return item.left_out("The file cannot be read.")
    if mirrors in ([], [f"https://{DOCKER_HUB if registry == 'docker.io' else registry}"]):
        return None
    if any(re.search("[@?]", url) for url in hosts):
        return item.left_out("The address of a mirror holds a login or a query.")
    unknown = sorted({key for fields in hosts.values() for key in fields} - _KEYS)
    item = item._replace(value=mirrors).left_out(f"No variable can say its {some(unknown)}." if unknown else "")
    is_spegels = root.exists(f"{os.path.dirname(os.path.dirname(source))}/_backup")
    return item.left_out("Spegel writes this folder anew at each start." if is_spegels else "")


def _mirror(registry: str, given: str, fields: dict[str, Any], folder: str) -> object:
    """Return a mirror as the variable has it: its address alone, if that says it all."""
    url = Mirror(given).address.rstrip("/")
    found: dict[str, Any] = {"url": url}
    if fields.get("ca"):
        found["ca"] = [os.path.join(folder, path) for path in _listed(fields["ca"])]
    if fields.get("client"):
        pairs = [[*_listed(each), ""][:2] for each in _listed(fields["client"])]
        found["client"] = [[path and os.path.join(folder, path) for path in pair] for pair in pairs]
    if fields.get("header"):
        found["header"] = {name: _listed(values) for name, values in fields["header"].items()}
    if fields.get("skip_verify"):
        found["skip_verify"] = True
    if bool(fields.get("override_path")) != urlsplit(url).path.startswith("/v2/"):
        found["override_path"] = bool(fields.get("override_path"))
    if set(fields.get("capabilities") or Mirror("").capabilities) != set(Mirror("").capabilities):
        found["capabilities"] = fields["capabilities"]
    if (url.startswith("http:") or registry == DEFAULT) and not is_on_loopback(url):
        # It gets the pods' pull secrets already.
        found["trusted"] = True
    return found if len(found) > 1 else url


def as_spec(mirror: Any) -> dict[str, Any]:
    """Return the fields of the `Mirror` for one that is written as in the variable."""
    fields = mirror if isinstance(mirror, dict) else {"url": mirror}
    overrides_path = fields.get("override_path", urlsplit(fields["url"]).path.startswith("/v2/"))
    return {**{key: fields[key] for key in fields if key != "trusted"}, "override_path": overrides_path}


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
