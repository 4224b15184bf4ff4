"""Asking the kubelet itself, on this node."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import ssl

from ..api.connection import tls_context
from ..api.kubeconfig import Kubeconfig
from ..host.errors import ProvisionError
from ..host.root import Root
from . import config, schema


def is_healthy(settings: config.Config) -> bool:
    address = _reachable(settings["healthzBindAddress"])
    with contextlib.closing(http.client.HTTPConnection(address, settings["healthzPort"], timeout=5)) as connection:
        try:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False


def serves_tls(address: str, port: int) -> bool:
    """Return whether a TLS handshake succeeds at this address and port.

    It does not matter whose certificate is shown.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    try:
        with socket.create_connection((address, port), timeout=5) as channel, context.wrap_socket(channel):
            return True
    except OSError:
        return False


def binds(settings: config.Config, address: str) -> bool:
    """Return whether these settings make the kubelet serve logs and exec at this address."""
    return bool(settings.get("enableServer", True)) and (settings.get("address") or "::") in ("0.0.0.0", "::", address)


def configz(root: Root, flags: dict[str, str], settings: config.Config, kubeconfig: Kubeconfig) -> config.Config:
    """Return the running config. The kubelet often signs its own certificate, so we trust the one in its files."""
    folder = flags.get("cert-dir", "/var/lib/kubelet/pki")
    paths = [settings.get("tlsCertFile"), f"{folder}/kubelet-server-current.pem", f"{folder}/kubelet.crt"]
    credentials = kubeconfig.credentials()
    try:
        context = tls_context("\n".join(root.read_optional(path) or "" for path in paths if path), credentials)
        context.check_hostname = False
        address = _reachable(settings.get("address", ""))
        with contextlib.closing(
            http.client.HTTPSConnection(address, settings["port"], timeout=10, context=context)
        ) as to:
            to.request("GET", "/configz", headers=credentials.headers())
            response = to.getresponse()
            if response.status != 200:
                raise ValueError(f"it answered {response.status}")
            return dict(json.load(response)["kubeletconfig"])
    except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
        raise ProvisionError(f"Cannot read the kubelet's /configz with {kubeconfig.path}: {error}.") from None


def not_in_effect(ours: config.Config, running: config.Config) -> list[str]:
    """Name the fields of ours that the running kubelet does not have.

    Only plain values are compared. The kubelet spells durations and quantities its own way, and leaves out zeros.
    """
    return [
        ".".join(path)
        for path, value in config.leaves(ours)
        if _kind(path) in ("bool", "int32", "int64", "text")
        and (config.value_at(running, path) or None) != (value or None)
        if value is not None
    ]


def _kind(path: tuple[str, ...]) -> object:
    return config.value_at(schema.tree(), path) or config.value_at(schema.tree(), (*path[:-1], schema.ANY_KEY))


def _reachable(bound: object) -> str:
    return {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(str(bound), str(bound))
