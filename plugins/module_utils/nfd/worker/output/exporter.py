"""Getting the metrics out: a file for node_exporter's textfile collector, and a port."""

from __future__ import annotations

import contextlib
import socket
import threading
import time

from ....host.files import put
from .metrics import Metrics

_PATIENCE = 2
_HEAD = "HTTP/1.0 {}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\n\r\n"


class Exporter:
    def __init__(self, metrics: Metrics, path: str, address: str, port: int) -> None:
        self._metrics = metrics
        self._path = path
        self._address = address
        self._port = port
        self._written = ""
        self._listener: socket.socket | None = None

    def update(self) -> list[str]:
        """Write the file if it is out of date, and open the port if it is not open. Return what failed."""
        problems = []
        text = self._metrics.text()
        try:
            if text != self._written:
                put(self._path, text.encode(), durable=False)
                self._written = text
        except OSError as error:
            problems.append(f"Cannot write the metrics to {self._path}: {error.strerror}.")
        try:
            if self._port and not self._listener:
                self._listen()
        except OSError as error:
            problems.append(f"Cannot serve the metrics on {self._address}, port {self._port}: {error.strerror}.")
        return problems

    def close(self) -> None:
        if self._listener:
            with self._listener:
                self._listener.shutdown(socket.SHUT_RDWR)

    def remove_file(self) -> None:
        """Remove the metrics file. A file that stayed would go on saying that all is well."""
        with contextlib.suppress(OSError):
            put(self._path, None)

    def _listen(self) -> None:
        family = socket.AF_INET6 if ":" in self._address else socket.AF_INET
        self._listener = socket.create_server(
            (self._address, self._port), family=family, dualstack_ipv6=self._address == "::"
        )
        threading.Thread(target=self._serve, args=[self._listener], daemon=True).start()

    def _serve(self, listener: socket.socket) -> None:
        """Answer requests for the metrics until the listener is closed.

        It serves one client at a time, each for a moment. http.server would cost megabytes, and a thread for each
        client.
        """
        while listener.fileno() >= 0:
            try:
                with listener.accept()[0] as client:
                    found = _request(client).split(b"?")[0].split()[:2] == [b"GET", b"/metrics"]
                    body = self._metrics.text() if found else "See /metrics.\n"
                    client.sendall((_HEAD.format("200 OK" if found else "404 Not Found", len(body)) + body).encode())
            except OSError:
                time.sleep(0.01)


def _request(client: socket.socket) -> bytes:
    request = b""
    deadline = time.monotonic() + _PATIENCE
    client.settimeout(_PATIENCE)
    while b"\r\n\r\n" not in request and len(request) < 16384 and time.monotonic() < deadline:
        piece = client.recv(4096)
        if not piece:
            break
        request += piece
    return request
