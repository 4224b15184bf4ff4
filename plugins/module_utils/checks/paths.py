"""The files, folders and sockets that settings name."""

from __future__ import annotations

import contextlib
import os
import re
import ssl
import stat
from typing import Iterator

from ..host.errors import ProvisionError, some
from ..host.root import Root
from ..runtime.settings import DEFAULT_ENDPOINT, socket_of
from .proposal import Proposal

_CLIENT_CA = "authentication.x509.clientCAFile"
_FILES = ("resolvConf", "tlsCertFile", "tlsPrivateKeyFile", _CLIENT_CA)
_FOLDERS = ("podLogsDir", "volumePluginDir", "staticPodPath")
_CLEARED_AT_BOOT = ("/run/", "/tmp/", "/dev/shm/")
# Their services write these anew at each boot.
_REWRITTEN = ("/run/systemd/resolve/", "/run/NetworkManager/", "/run/resolvconf/", "/run/netconfig/", "/run/connman/")


def problems(proposal: Proposal) -> Iterator[str]:
    bad_files = [problem for field in _FILES for problem in _file(proposal, field)]
    yield from bad_files
    if not bad_files:
        yield from _serving_certificate(proposal)
        yield from _client_authority(proposal)
    for field in _FOLDERS:
        yield from _folder(proposal, field)
    yield from _static_pods(proposal)
    yield from _endpoints(proposal)


def _file(proposal: Proposal, field: str) -> Iterator[str]:
    path = proposal.new_value(field)
    if not path:
        return
    if not os.path.isabs(path):
        yield f"{field} is {path}. Give an absolute path."
    elif not os.path.exists(proposal.root.path(path)) or os.path.isdir(proposal.root.path(path)):
        yield f"{field} is {path}, which is no file on this node. Put it there first, or fix the path."
    elif _is_lost_at_boot(proposal, path):
        yield f"{field} is {path}, which will be gone after the next boot. Keep the file below /etc."


def _is_lost_at_boot(proposal: Proposal, path: str) -> bool:
    real = _real(proposal.root, path)
    if not real.startswith(_CLEARED_AT_BOOT) or real.startswith(_REWRITTEN):
        return False
    if real == _real(proposal.root, "/etc/resolv.conf"):
        return False
    with contextlib.suppress(ProvisionError):
        return real not in proposal.run("systemd-tmpfiles", "--cat-config").split()
    return True


def _real(root: Root, path: str) -> str:
    return os.path.join("/", os.path.relpath(os.path.realpath(root.path(path)), os.path.realpath(root.folder)))


def _serving_certificate(proposal: Proposal) -> Iterator[str]:
    certificate = proposal.value("tlsCertFile")
    key = proposal.value("tlsPrivateKeyFile")
    if not (proposal.changes("tlsCertFile", "tlsPrivateKeyFile") and (certificate or key)):
        return
    if not (certificate and key):
        yield "Only one of tlsCertFile and tlsPrivateKeyFile would be set. Set both, or neither."
        return
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(proposal.root.path(certificate), proposal.root.path(key), password="")
    except OSError:
        yield f"tlsCertFile ({certificate}) and tlsPrivateKeyFile ({key}) are no certificate and its key. Name a pair."


def _client_authority(proposal: Proposal) -> Iterator[str]:
    path = proposal.new_value(_CLIENT_CA)
    if path and not certificates_in(proposal.root.read(path)):
        yield f"{_CLIENT_CA} is {path}, which holds no certificate. Name the cluster's CA, in PEM."


def certificates_in(text: str | None) -> set[str]:
    bodies = re.findall(r"-----BEGIN CERTIFICATE-----([^-]*)-----END", text or "")
    return {"".join(body.split()) for body in bodies}


def _folder(proposal: Proposal, field: str) -> Iterator[str]:
    """Say why the kubelet could not use the folder that a field newly names.

    A missing folder is no problem: the kubelet makes it, or waits for it.
    """
    path = proposal.new_value(field)
    if not path:
        return
    if not os.path.isabs(path):
        yield f"{field} is {path}. Give an absolute path."
        return
    nearest = os.path.normpath(path)
    while not os.path.exists(proposal.root.path(nearest)):
        nearest = os.path.dirname(nearest)
    if field == "staticPodPath":
        return
    if not os.path.isdir(proposal.root.path(nearest)):
        yield f"{field} is {path}, but {nearest} is no folder. Name another."
    elif nearest.startswith(("/proc", "/sys")) or os.statvfs(proposal.root.path(nearest)).f_flag & os.ST_RDONLY:
        yield f"{field} is {path}, where the kubelet cannot write. Name another."


def _static_pods(proposal: Proposal) -> Iterator[str]:
    old = proposal.old_value("staticPodPath")
    new = proposal.value("staticPodPath")
    if not (proposal.changes("staticPodPath") and old):
        return
    kept = proposal.root.names(new) if new else []
    lost = [name for name in proposal.root.names(old) if not name.startswith(".") and name not in kept]
    if lost:
        yield (
            f"staticPodPath would be {new or 'unset'}, so the kubelet would end the static pods in {old} "
            f"({some(lost)}). Copy or remove those first."
        )


def _endpoints(proposal: Proposal) -> Iterator[str]:
    for field in ("containerRuntimeEndpoint", "imageServiceEndpoint"):
        endpoint = proposal.new_value(field)
        if endpoint and not _is_socket(proposal.root, socket_of(endpoint)):
            present = proposal.before.get("containerRuntimeEndpoint") or DEFAULT_ENDPOINT
            yield f"{field} is {endpoint}, which is no socket on this node. Start that runtime, or use {present}."


def _is_socket(root: Root, path: str) -> bool:
    return root.exists(path) and stat.S_ISSOCK(os.stat(root.path(path)).st_mode)
