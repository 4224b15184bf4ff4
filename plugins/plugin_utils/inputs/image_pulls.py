"""The checks on the variables of the role image_pulls that need no node."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.host.errors import ProvisionError, quoted, suggestion
from ...module_utils.pulls.mirror import DOCKER_HUB
from . import kubelet, mirrors
from .mirrors import HOST
from .variables import Variables

_DOWNLOADS = "image_pulls_max_downloads"
_LOGINS = "image_pulls_logins"
_OF_A_LOGIN = ("username", "password")
_WORD = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_IMAGE = re.compile(
    rf"(?P<path>{_WORD}(?:/{_WORD})*)(?P<tag>:\w[\w.-]{{0,127}})?(?P<digest>@sha256:[0-9a-f]{{64}})?", re.ASCII
)
_MOST_DOWNLOADS = 1024


def spec(variables: Variables) -> dict[str, Any]:
    if variables["image_pulls_state"] == "absent":
        return {}
    given: dict[str, Any] = {
        "mirrors": mirrors.ours(variables),
        "kubespray": mirrors.of_kubespray(variables),
        "logins": {},
        "preload": [],
    }
    with variables.checking():
        given["max_downloads"] = _max_downloads(variables[_DOWNLOADS])
    given["has_no_fallback"] = variables["image_pulls_fallback"] is False
    given["may_adopt"] = sorted(given["mirrors"]) if variables["kubenode_adopt"] else []
    given["is_unmanaged"] = variables[_DOWNLOADS] == "unmanaged"
    slots = None if given["is_unmanaged"] else kubelet.pull_slots(variables)
    given["pulls"] = slots if slots and slots > 1 else 0
    for host, login in (variables[_LOGINS] or {}).items():
        with variables.checking(_LOGINS):
            if login is not None:
                given["logins"][_host_of_login(host)] = _login(_host_of_login(host), login)
    for image in variables["image_pulls_preload"] or []:
        with variables.checking():
            given["preload"].append(full_name(image))
    return {**given, "preload": list(dict.fromkeys(given["preload"]))}


def full_name(image: str) -> str:
    """Name an image as the runtime stores it, so that `nginx` is docker.io/library/nginx:latest."""
    first, slash, rest = image.strip().partition("/")
    has_registry = bool(slash) and (first == "localhost" or "." in first or ":" in first)
    registry = mirrors.registry_name(first) if has_registry else "docker.io"
    match = _IMAGE.fullmatch(rest if has_registry else image.strip())
    if not (match and re.fullmatch(HOST, registry)):
        shown = "an entry with a login" if re.search(r"@(?!sha)", image) else repr(image)
        raise ProvisionError(
            f"image_pulls_preload has {shown}. Name an image as a pod does, such as example.com/app:1.2."
        )
    is_official = registry == "docker.io" and "/" not in match["path"]
    return (
        f"{registry}/{'library/' if is_official else ''}{match['path']}{match['digest'] or match['tag'] or ':latest'}"
    )


def _max_downloads(given: object) -> int:
    if given in ("auto", "unmanaged"):
        return 0
    if re.fullmatch(r"[0-9]{1,4}", str(given)) and 1 <= int(str(given)) <= _MOST_DOWNLOADS:
        return int(str(given))
    raise ProvisionError(
        f"{_DOWNLOADS} is {quoted(given)}. Use auto, unmanaged, or a whole number from 1 to {_MOST_DOWNLOADS}."
    )


def _host_of_login(given: object) -> str:
    """Return the host that a login is for, without a scheme or an API path.

    People paste the key of a config.json, such as https://index.docker.io/v1/.
    """
    host = re.sub(r"^https?://|/(v[12]/?)?$", "", str(given).strip())
    if not re.fullmatch(HOST, host):
        shown = host.rpartition("@")[2]
        raise ProvisionError(f"{shown!r} is no host. Give that of a registry or mirror, such as registry.example.com.")
    return DOCKER_HUB if mirrors.registry_name(host) == "docker.io" else host


def _login(host: str, given: object) -> dict[str, str]:
    """Check a login, and return its username and password.

    No error quotes a value, since any of them may be the password.
    """
    if not isinstance(given, dict):
        raise ProvisionError(f"Make the login for {host} a mapping with username and password.")
    for key in given.keys() - set(_OF_A_LOGIN):
        raise ProvisionError(f"The login for {host} has the key {key}. {suggestion(str(key), _OF_A_LOGIN)}")
    for key in _OF_A_LOGIN:
        if not isinstance(given.get(key), str) or not given[key].strip():
            raise ProvisionError(
                f"The {key} for {host} is missing, or YAML did not read it as text. Give it in quotes."
            )
    # A vaulted block and a file both end in a line break.
    return {key: given[key].rstrip("\r\n") for key in _OF_A_LOGIN}
