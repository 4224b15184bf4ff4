"""Proxies on loopback, in front of the lab's real API server."""

from __future__ import annotations

import contextlib
import http.client
import http.server
import json
import select
import socket
import ssl
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple, Self

from .control_plane import ControlPlane


class _Server(http.server.ThreadingHTTPServer):
    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: object) -> None:
        """Ignore the error. Clients are killed in the middle of requests."""


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Any

    def log_message(self, *_: object) -> None:
        pass


class Request(NamedTuple):
    time: float
    method: str
    path: str


class FaultProxy(_Server):
    """Passes requests on as the holder of `identity`, except where it is told to fail."""

    def __init__(self, plane: ControlPlane, identity: Path, host: str = "127.0.0.1", certified: str = "") -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, 0), _Faulty)
        self.url = f"https://{f'[{host}]' if ':' in host else host}:{self.server_port}"
        certificate = plane.folder / f"proxy-{self.server_port}.pem"
        certificate.write_bytes(plane.authority.issue("proxy", addresses=(certified or host,)))
        serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        serving.load_cert_chain(certificate)
        self.socket = serving.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.api_port, self.tls = plane.port, ssl.create_default_context(cafile=plane.authority.certificate)
        self.tls.load_cert_chain(identity)
        self.requests: list[Request] = []
        self.refusal: tuple[int, dict[str, str]] | None = None
        """A status and headers to answer with. The status 0 closes the connection."""
        self.watch_error: int | None = None
        self.silent_until = 0.0
        """Connections made before this time stay open, but carry nothing any more."""

    def writes(self) -> list[Request]:
        return [request for request in self.requests if request.method != "GET"]

    def watches(self) -> int:
        return sum("watch=1" in request.path for request in self.requests)


class _Faulty(_Handler):
    def handle(self) -> None:
        self._made = time.monotonic()
        self._api = http.client.HTTPSConnection("127.0.0.1", self.server.api_port, context=self.server.tls)
        with contextlib.closing(self._api):
            super().handle()

    def _relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self._made < self.server.silent_until:
            return
        self.server.requests.append(Request(time.monotonic(), self.command, self.path))
        refusal = self.server.refusal
        if refusal:
            self.close_connection = not refusal[0]
            if refusal[0]:
                self._answer(*refusal, b"{}")
            return
        self._api.request(self.command, self.path, body, dict(self.headers))
        response = self._api.getresponse()
        if "watch=1" in self.path and response.status == 200:
            self._stream(response)
        else:
            self._answer(response.status, {}, response.read())

    do_GET = do_PATCH = do_POST = do_PUT = do_DELETE = _relay

    def _answer(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, response: http.client.HTTPResponse) -> None:
        self.close_connection = True
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in response:
            code = self.server.watch_error
            line = json.dumps({"type": "ERROR", "object": {"code": code}}).encode() + b"\n" if code else event
            if self.server.refusal:
                return
            if self._made >= self.server.silent_until:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))


class ConnectProxy(_Server):
    """An HTTP proxy that leads every tunnel to the API server, whatever its target."""

    def __init__(self, plane: ControlPlane) -> None:
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.api_port = plane.port
        self.tunnels: list[tuple[str, str | None]] = []


class _Tunnel(_Handler):
    def do_CONNECT(self) -> None:
        self.server.tunnels.append((self.path, self.headers["Proxy-Authorization"]))
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.api_port)) as api:
            self.send_response(200)
            self.end_headers()
            peers = {self.connection: api, api: self.connection}
            while data := (source := select.select(list(peers), [], [])[0][0]).recv(65536):
                peers[source].sendall(data)
