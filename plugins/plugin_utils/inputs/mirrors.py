"""Read `image_pulls_mirrors`, and Kubespray's `containerd_registries_mirrors`."""

from __future__ import annotations

import re
import ssl
from typing import Any
from urllib.parse import urlsplit

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils.host.errors import ProvisionError, quoted, suggestion
from ...module_utils.kubespray.table import SWITCH
from ...module_utils.pulls.asking import is_on_loopback
from ...module_utils.pulls.hosts_files import DEFAULT
from ...module_utils.pulls.kubespray_mirrors import VARIABLE
from .variables import Variables

HOST = r"(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]{1,5})?"
_MIRRORS = "image_pulls_mirrors"
_KEYS = ("url", "ca", "client", "header", "skip_verify", "override_path", "capabilities", "trusted")
_CAPABILITIES = ("pull", "resolve", "push", "referrers")


def ours(variables: Variables) -> dict[str, list[dict[str, Any]]]:
    found = {}
    for name, given in (variables[_MIRRORS] or {}).items():
        with variables.checking(_MIRRORS):
            registry = _registry(name)
            listed = [_of_ours(registry, each) for each in _listed(given)]
            found[registry] = list({mirror["url"]: mirror for mirror in listed}.values())
    return found if any(found.values()) else {}


def of_kubespray(variables: Variables) -> dict[str, Any]:
    """Return Kubespray's mirrors as `registries`, or what is wrong with them as `fault`.

    Only the node knows whether the variable counts there.
    """
    try:
        given = variables.raw(VARIABLE) if variables[SWITCH] else None
        return {"registries": [_of_kubespray(entry) for entry in _listed(given)]} if given else {}
    except ProvisionError as error:
        return {"fault": f"{VARIABLE}: {error}"}


def registry_name(name: str) -> str:
    return "docker.io" if name == "index.docker.io" else name


def _listed(given: object) -> list[Any]:
    return given if isinstance(given, list) else [given] if given else []


def _registry(name: object) -> str:
    if name != DEFAULT and not re.fullmatch(HOST, str(name)):
        shown = quoted(name) if isinstance(name, (dict, list)) else repr(str(name).rpartition("@")[2])
        raise ProvisionError(f"{shown} is no registry. Give its name as in an image, such as docker.io, or _default.")
    return registry_name(str(name))


def _of_ours(registry: str, given: object) -> dict[str, Any]:
    fields = given if isinstance(given, dict) else {"url": given}
    for key in fields.keys() - set(_KEYS):
        raise ProvisionError(f"A mirror has the key {key}. {suggestion(str(key), _KEYS)}")
    url = _url(fields.get("url")).rstrip("/")
    is_plain = urlsplit(url).scheme == "http"
    if is_plain and (fields.get("ca") or fields.get("client")):
        raise ProvisionError(f"{url} has a ca or client, which plain http does not use. Use https, or remove that.")
    if (is_plain or registry == DEFAULT) and not (is_on_loopback(url) or _switch(url, fields, "trusted")):
        exposure = "in the clear" if is_plain else "whichever registry they are for"
        raise ProvisionError(
            f"containerd gives pods' pull secrets to any mirror that asks, so {url} could get them, {exposure}. "
            f"If you trust it with them, write it as {{url: {url}, trusted: true}}."
        )
    overrides_path = urlsplit(url).path.startswith("/v2/")
    if fields.get("override_path") is not None:
        overrides_path = _switch(url, fields, "override_path")
    capabilities = [str(each) for each in _listed(fields.get("capabilities"))]
    for unknown in sorted(set(capabilities).difference(_CAPABILITIES)):
        raise ProvisionError(f"{url} has the capability {quoted(unknown)}. {suggestion(unknown, _CAPABILITIES)}")
    if capabilities and "pull" not in capabilities:
        raise ProvisionError(f"The capabilities of {url} lack pull, so it would be no mirror. Add that.")
    return {
        **_options(url, fields),
        **({"capabilities": capabilities} if capabilities else {}),
        "ca": [_authority(url, each) for each in _listed(fields.get("ca"))],
        "skip_verify": _switch(url, fields, "skip_verify") or None,
        "override_path": overrides_path or None,
    }


def _of_kubespray(entry: object) -> dict[str, Any]:
    if not (isinstance(entry, dict) and all(isinstance(each, dict) for each in _listed(entry.get("mirrors")))):
        raise ProvisionError(f"It has {quoted(entry)}. Give each entry a prefix, and mirrors that each have a host.")
    prefix = _registry(entry.get("prefix") or "")
    mirrors = []
    for fields in _listed(entry.get("mirrors")):
        host = fields.get("host")
        url = _url(f"https://{host}" if isinstance(host, str) and "://" not in host else host)
        mirrors.append(
            {
                **_options(url, fields),
                "url": str(host),
                "ca": [_path(url, "ca", each) for each in _listed(fields.get("ca"))],
                "capabilities": [str(each) for each in _listed(fields.get("capabilities"))] or ["pull", "resolve"],
                **{key: _switch(url, fields, key) for key in ("skip_verify", "override_path")},
            }
        )
    return {"prefix": prefix, "server": str(entry.get("server") or f"https://{prefix}"), "mirrors": mirrors}


def _url(given: object) -> str:
    if isinstance(given, (dict, list)):
        raise ProvisionError(f"A mirror's url is {quoted(given)}. Give one such as https://mirror.example.com.")
    url = str(given).strip()
    if "@" in url or "?" in url:
        raise ProvisionError("A mirror's address holds a login or a query. Put a login in image_pulls_logins.")
    if not re.fullmatch(rf"https?://{HOST}(/[\w./~%-]*)?", url, re.ASCII):
        raise ProvisionError(f"{url!r} is no mirror's address. Give one such as https://mirror.example.com.")
    return url


def _switch(url: str, fields: dict[str, Any], key: str) -> bool:
    try:
        return bool(boolean(fields.get(key) or False))
    except TypeError:
        raise ProvisionError(f"{key} of {url} is {quoted(fields[key])}. Use true or false.") from None


def _options(url: str, fields: dict[str, Any]) -> dict[str, Any]:
    client = _listed(fields.get("client"))
    is_one_pair = len(client) == 2 and all(isinstance(each, str) for each in client)
    pairs = [[*_listed(each), ""][:2] for each in ([client] if is_one_pair else client)]
    header = fields.get("header") or {}
    if not isinstance(header, dict) or not all(_is_header(name, values) for name, values in header.items()):
        raise ProvisionError(f"Make the header of {url} a mapping of names to text on one line.")
    return {
        "url": url,
        "client": [[_path(url, "client", pair[0]), pair[1] and _path(url, "client", pair[1])] for pair in pairs],
        "header": {str(name): [str(value).strip() for value in _listed(values)] for name, values in header.items()},
    }


def _is_header(name: object, values: object) -> bool:
    is_text = all(isinstance(value, (str, int)) and str(value).strip().isprintable() for value in _listed(values))
    return is_text and bool(re.fullmatch(r"[\w-]+", str(name), re.ASCII))


def _path(url: str, key: str, given: object) -> str:
    if not (isinstance(given, str) and given.startswith("/") and given.isprintable()):
        raise ProvisionError(f"Give the {key} of {url} as absolute paths on the node.")
    return given


def _authority(url: str, given: object) -> str:
    text = given.strip() if isinstance(given, str) else ""
    if text.startswith("/") and text.isprintable():
        return text
    if "PRIVATE KEY" in text:
        raise ProvisionError(f"The ca of {url} holds a private key. Give only the certificate.")
    certificates = re.findall(r"(?s)-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", text)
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
