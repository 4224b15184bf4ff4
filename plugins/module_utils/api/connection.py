"""One verified TLS connection to the server of a kubeconfig."""

from __future__ import annotations

import http.client
import socket
import ssl
from urllib.parse import urlsplit

from ..host import memory_file
from ..host.errors import ProvisionError
from . import proxy
from .kubeconfig import Credentials, Kubeconfig

TIMEOUT = 10
_PARTIAL_CHAIN = 0x80000  # ssl has a name for it only from Python 3.10.


class Connection(http.client.HTTPConnection):
    def __init__(self, config: Kubeconfig) -> None:
        try:
            url = urlsplit(config.server)
            if url.scheme != "https" or not url.hostname:
                raise ValueError(f"the server {config.server!r} is not an https:// address")
            super().__init__(url.hostname, url.port or 443, timeout=TIMEOUT)
            self._proxy = proxy.choose(config.proxy_url, config.environment, self.host, self.port)
            credentials = config.credentials()
            self._tls = tls_context(config.authority(), credentials)
        except (ValueError, ssl.SSLError, http.client.InvalidURL) as error:
            raise ProvisionError(f"Cannot use the kubeconfig {config.path}: {error}.") from None
        self._server_name = config.tls_server_name or self.host
        self.prefix = url.path.rstrip("/")
        self.headers = {"User-Agent": "kubenode.provision", **credentials.headers()}

    def connect(self) -> None:
        if self._proxy:
            channel = proxy.tunnel(self._proxy, self.host, self.port, TIMEOUT)
        else:
            channel = socket.create_connection((self.host, self.port), TIMEOUT)
        with channel:
            channel.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # A peer that vanished without a word is noticed within half a minute.
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 15)
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 5)
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 3)
            self.sock = self._tls.wrap_socket(channel, server_hostname=self._server_name)


def tls_context(authority: str | None, credentials: Credentials) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if authority:
        context.load_verify_locations(cadata=authority.encode("ascii", "ignore").decode())
        # As for the kubelet, any certificate that is given is trusted. A cluster's CA may be an intermediate.
        context.verify_flags |= ssl.VerifyFlags(_PARTIAL_CHAIN)
    else:
        context.load_default_certs()
    certificate = credentials.certificate
    key = credentials.key or ""
    if certificate:
        # ssl loads keys only from a path. This one is in memory, so the key never reaches a disk.
        with memory_file.holding((certificate if key == certificate else f"{certificate}\n{key}").encode()) as stream:
            context.load_cert_chain(memory_file.path_of(stream), password="")
    return context
