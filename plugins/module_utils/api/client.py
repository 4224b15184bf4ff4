"""JSON requests to the API server, over one connection that stays open."""

from __future__ import annotations

import http.client
import json
import os
import ssl
from typing import Any
from urllib.parse import urlsplit

from ..host.errors import ProvisionError
from .kubeconfig import Kubeconfig

JSON = "application/json"
TIMEOUT = 10


class ApiError(ProvisionError):
    """The server refused a request, or with status 0, did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, kubeconfig: Kubeconfig) -> None:
        self._kubeconfig = kubeconfig
        self._connection: http.client.HTTPSConnection | None = None
        self._headers = {"User-Agent": "kubenode.provision"}
        self._prefix = ""

    def request(self, method: str, path: str, body: object = None, content_type: str = JSON, accept: str = JSON) -> Any:
        """Send a request that is safe to repeat."""
        data = None if body is None else json.dumps(body).encode()
        while True:
            reused = self._connection is not None
            connection = self._connection or self._connect()
            try:
                headers = {**self._headers, "Accept": accept, "Content-Type": content_type}
                connection.request(method, self._prefix + path, data, headers)
                response = connection.getresponse()
                text = response.read()
                break
            except (OSError, http.client.HTTPException) as error:
                self.close()
                # Servers and load balancers close idle connections, which shows only on the next use.
                if not reused:
                    raise ApiError(0, f"Cannot reach the API server at {self._kubeconfig.server}: {error}.") from None
        try:
            answer = json.loads(text)
        except ValueError:
            answer = None
        if response.status >= 300 or not isinstance(answer, dict):
            reason = answer.get("message") if isinstance(answer, dict) else None
            raise ApiError(response.status, f"The API server answered {response.status}: {reason or response.reason}.")
        return answer

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _connect(self) -> http.client.HTTPSConnection:
        config = self._kubeconfig
        try:
            url = urlsplit(config.server)
            if url.scheme != "https" or not url.hostname:
                raise ValueError(f"the server {config.server!r} is not an https:// address")
            self._connection = http.client.HTTPSConnection(
                url.hostname, url.port or 443, timeout=TIMEOUT, context=_tls(config)
            )
        except (ValueError, ssl.SSLError, http.client.InvalidURL) as error:
            raise ProvisionError(f"Cannot use the kubeconfig {config.path}: {error}.") from None
        self._prefix = url.path.rstrip("/")
        token = config.token()
        if token:
            self._headers["Authorization"] = "Bearer " + "".join(token.split())
        return self._connection


def _tls(config: Kubeconfig) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority, certificate = config.authority(), config.certificate()
    if authority:
        context.load_verify_locations(cadata=authority.encode("ascii", "ignore").decode())
    else:
        context.load_default_certs()
    if certificate:
        # ssl loads keys only from a path. This one is in memory, so the key never reaches a disk.
        with os.fdopen(os.memfd_create("credentials"), "w", encoding="utf-8") as stream:
            key = config.key() or ""
            stream.write(certificate if key == certificate else f"{certificate}\n{key}")
            stream.flush()
            context.load_cert_chain(f"/proc/self/fd/{stream.fileno()}", password="")
    return context
