"""Ask a mirror or registry from the node, before containerd is told of it."""

from __future__ import annotations

import base64
import contextlib
import http.client
import ipaddress
import os
import re
import socket
import ssl
from typing import Mapping
from urllib.parse import SplitResult, urlencode, urlsplit

from ..api import proxy
from ..host.errors import ProvisionError
from ..host.root import Root
from .mirror import Mirror

NO_SUCH_IMAGE = "kubenode-probe/no-such-image"
_SECONDS = 10
_PARTIAL_CHAIN = 0x80000  # ssl has a name for it only from Python 3.10.


class NoAnswerError(ProvisionError):
    """On a node that has not joined, the mirror may be inside the cluster."""


def is_on_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def ask(root: Root, mirror: Mirror, login: Mapping[str, str] | None, environment: Mapping[str, str]) -> None:
    """Raise unless the mirror answers and takes the login. `environment` is containerd's, and may name a proxy."""
    context = _context(root, mirror)
    base = re.sub(r"(//[^/]*.*?/v2)\b.*", r"\1", mirror.address.rstrip("/") + ("" if mirror.override_path else "/v2"))
    headers = {name: ", ".join(values) for name, values in mirror.header.items()}
    status, challenge = _get(f"{base}/", headers, context, environment)
    _check_is_registry(mirror, headers, context, environment)
    if status != 401 or not login:
        return
    basic = base64.b64encode(f"{login['username']}:{login['password']}".encode()).decode()
    asked = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    if challenge.lower().startswith("bearer") and "realm" in asked:
        if urlsplit(asked["realm"]).scheme != "https" and urlsplit(mirror.address).scheme == "https":
            raise ProvisionError(
                f"{mirror.host} names a token service with no TLS. Give that service an https address."
            )
        query = urlencode({"service": asked.get("service", ""), "account": login["username"]})
        base, headers = f"{asked['realm']}{'&' if '?' in asked['realm'] else '?'}{query}", {}
    else:
        base += "/"
    status, challenge = _get(base, {**headers, "Authorization": f"Basic {basic}"}, context, environment)
    if status in (401, 403):
        raise ProvisionError(
            f"{mirror.host} does not take the login of image_pulls_logins. Check its name and password."
        )


def _check_is_registry(
    mirror: Mirror, headers: Mapping[str, str], context: ssl.SSLContext, environment: Mapping[str, str]
) -> None:
    """Refuse a mirror that answers 200 for an image that cannot exist, with something that is no manifest."""
    api = mirror.address.rstrip("/")
    api += "" if mirror.override_path or api.endswith("/v2") else "/v2"
    # A cache whose own registry does not answer may fail for this image, and serve others.
    with contextlib.suppress(NoAnswerError):
        status, kind = _get(f"{api}/{NO_SUCH_IMAGE}/manifests/1", headers, context, environment, "Content-Type")
        if status == 200 and not kind.startswith(("application/vnd.oci.", "application/vnd.docker.")):
            raise ProvisionError(
                f"{mirror.url} answers for an image with {kind or 'no type'}, which is no manifest. containerd would "
                "fail each pull there, and try no other host. Check the path of its url, and its override_path."
            )


def _context(root: Root, mirror: Mirror) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    context.verify_flags |= ssl.VerifyFlags(_PARTIAL_CHAIN)
    if mirror.skip_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    for authority in mirror.ca:
        try:
            if os.path.isabs(authority):
                context.load_verify_locations(cafile=root.path(authority))
            else:
                context.load_verify_locations(cadata=authority)
        except FileNotFoundError:
            raise ProvisionError(
                f"{mirror.url} has the ca {authority}, which is not on the node. Put it there."
            ) from None
        except OSError:
            raise ProvisionError(
                f"{mirror.url} has the ca {authority}, which is no file of certificates in PEM. It would stop all "
                "pulls. Name such a file. `openssl x509 -inform der` converts one."
            ) from None
    for certificate, key in mirror.client:
        try:
            context.load_cert_chain(root.path(certificate), root.path(key) if key else None, password="")
        except OSError:
            raise ProvisionError(
                f"{mirror.url} has the client {certificate}, which is not on the node as a certificate in PEM with a "
                "key that has no password. Put it there."
            ) from None
    return context


def _get(
    url: str,
    headers: Mapping[str, str],
    context: ssl.SSLContext,
    environment: Mapping[str, str],
    wanted_header: str = "WWW-Authenticate",
) -> tuple[int, str]:
    """Return the status and one header of the answer, by default its challenge for a login."""
    parts = urlsplit(url)
    try:
        with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=_SECONDS)) as connection:
            connection.sock, target = _connect(parts, context, environment)
            connection.request("GET", target, headers={"Host": parts.netloc, **headers})
            response = connection.getresponse()
    except ssl.SSLError as error:
        reason = getattr(error, "verify_message", None) or error.reason
        raise ProvisionError(
            f"{parts.netloc} fails the TLS handshake: {reason}. Check its ca and its client."
        ) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NoAnswerError(f"{parts.netloc} does not answer this node: {error}.") from None
    if response.status >= 500:
        raise NoAnswerError(f"{parts.netloc} answers this node with the status {response.status}.")
    return response.status, response.getheader(wanted_header, "")


def _connect(url: SplitResult, context: ssl.SSLContext, environment: Mapping[str, str]) -> tuple[socket.socket, str]:
    """Return a connection, and what to ask for on it."""
    is_secure = url.scheme == "https"
    host, port = url.hostname or "", url.port or (443 if is_secure else 80)
    named = environment.get(f"{url.scheme.upper()}_PROXY") or environment.get(f"{url.scheme}_proxy") or ""
    via = proxy.choose(None, {**environment, "HTTPS_PROXY": named, "https_proxy": named}, host, port)
    path = url._replace(scheme="", netloc="").geturl()
    if via and not is_secure:
        return socket.create_connection((via.hostname, via.port or 80), _SECONDS), url.geturl()
    channel = proxy.tunnel(via, host, port, _SECONDS) if via else socket.create_connection((host, port), _SECONDS)
    return (context.wrap_socket(channel, server_hostname=host) if is_secure else channel), path
