"""The checks on the variables of the role image_pulls that need no node."""

from __future__ import annotations

import re
import ssl
from typing import Any
from urllib.parse import urlsplit

from ...module_utils.host.errors import ProvisionError, quoted, suggestion
from . import kubelet
from .variables import Variables

_DOWNLOADS = "image_pulls_max_downloads"
_MIRRORS = "image_pulls_mirrors"
_HOST = r"(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?"
_WORD = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?P<path>{_WORD}(?:/{_WORD})*)(?P<tag>:\w[\w.-]{{0,127}})?(?P<digest>@sha256:[0-9a-f]{{64}})?", re.ASCII
)
_MOST_DOWNLOADS = 1024


def spec(variables: Variables) -> dict[str, Any]:
    if variables["image_pulls_state"] == "absent":
        return {}
    given: dict[str, Any] = {"mirrors": {}, "preload": []}
    with variables.checking():
        given["max_downloads"] = _max_downloads(variables[_DOWNLOADS])
    given["is_unmanaged"] = variables[_DOWNLOADS] == "unmanaged"
    if not given["is_unmanaged"]:
        slots = kubelet.pull_slots(variables)
        given["pulls"] = slots if slots != 1 else None
    for registry, mirrors in (variables[_MIRRORS] or {}).items():
        with variables.checking(_MIRRORS):
            listed = mirrors if isinstance(mirrors, list) else [mirrors] if mirrors else []
            found = {mirror["url"]: mirror for mirror in map(_mirror, listed)}
            if found:
                given["mirrors"][_registry(registry)] = list(found.values())
    for image in variables["image_pulls_preload"] or []:
        with variables.checking():
            given["preload"].append(full_name(image))
    return {**given, "preload": list(dict.fromkeys(given["preload"]))}


def full_name(image: str) -> str:
    """Name an image as the runtime stores it, so that `nginx` is docker.io/library/nginx:latest."""
    first, slash, rest = image.strip().partition("/")
    has_registry = bool(slash) and (first == "localhost" or "." in first or ":" in first)
    registry = _registry_name(first) if has_registry else "docker.io"
    match = _IMAGE.fullmatch(rest if has_registry else image.strip())
    if not (match and re.fullmatch(_HOST, registry)):
        shown = "an entry with a login" if re.search(r"@(?!sha)", image) else repr(image)
        raise ProvisionError(
            f"image_pulls_preload has {shown}. Name an image as a pod does, such as example.com/app:1.2."
        )
    is_official = registry == "docker.io" and "/" not in match["path"]
    return (
        f"{registry}/{'library/' if is_official else ''}{match['path']}{match['digest'] or match['tag'] or ':latest'}"
    )


def _max_downloads(given: object) -> int | None:
    if given in ("auto", "unmanaged"):
        return None
    if re.fullmatch(r"[0-9]{1,4}", str(given)) and 1 <= int(str(given)) <= _MOST_DOWNLOADS:
        return int(str(given))
    raise ProvisionError(
        f"{_DOWNLOADS} is {quoted(given)}. Use auto, unmanaged, or a whole number from 1 to {_MOST_DOWNLOADS}."
    )


def _registry_name(name: str) -> str:
    return "docker.io" if name == "index.docker.io" else name


def _registry(name: object) -> str:
    if name != "_default" and not re.fullmatch(_HOST, str(name)):
        shown = str(name).rpartition("@")[2]
        raise ProvisionError(f"{shown!r} is no registry. Give its name as in an image, such as docker.io, or _default.")
    return _registry_name(str(name))


def _mirror(given: object) -> dict[str, str]:
    fields = given if isinstance(given, dict) else {"url": given}
    for key in fields.keys() - {"url", "ca"}:
        raise ProvisionError(f"A mirror has the key {key}. {suggestion(str(key), ('url', 'ca'))}")
    if isinstance(fields.get("url"), (dict, list)):
        raise ProvisionError(f"A mirror's url is {quoted(fields['url'])}. Give one such as https://mirror.example.com.")
    url = str(fields.get("url")).strip().rstrip("/")
    if "@" in url or "?" in url:
        raise ProvisionError(
            "A mirror's address holds a login or a query, which every user of the node could read. Remove it."
        )
    if not re.fullmatch(rf"https?://{_HOST}(/[\w./~%-]*)?", url, re.ASCII):
        raise ProvisionError(f"{url!r} is no mirror's address. Give one such as https://mirror.example.com.")
    if not fields.get("ca"):
        return {"url": url}
    if urlsplit(url).scheme == "http":
        raise ProvisionError(f"{url} has a ca, which plain http does not use. Use https, or remove the ca.")
    return {"url": url, "ca": _authority(url, str(fields["ca"]).strip())}


def _authority(url: str, given: str) -> str:
    if given.startswith("/") and given.isprintable():
        return given
    if "PRIVATE KEY" in given:
        raise ProvisionError(f"The ca of {url} holds a private key. Give only the certificate.")
    certificates = re.findall(r"(?s)-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", given)
    # YAML's folded style, or an editor on Windows, may have changed the line ends.
    text = "".join("\n".join([ssl.PEM_HEADER, *body.split(), ssl.PEM_FOOTER, ""]) for body in certificates)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ssl.SSLError, ValueError, TypeError):
        raise ProvisionError(
            f"The ca of {url} is neither a certificate in PEM nor an absolute path on the node. "
            "For a file on the controller, use lookup('file', ...)."
        ) from None
    return text
