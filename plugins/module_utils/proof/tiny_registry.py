"""A registry on loopback with one tiny image, which is new each time, so that containerd has to fetch and unpack it."""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import json
import os
import socketserver
import tarfile
import threading
from typing import Iterator

_KIND = "application/vnd.oci.image"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm"}
_TLS_HANDSHAKE = b"\x16"
_SECONDS_FOR_A_REQUEST = 10


class TinyImage:
    def __init__(self) -> None:
        self.tag = os.urandom(8).hex()
        layer = tarfile.TarInfo(self.tag).tobuf() + bytes(2 * tarfile.BLOCKSIZE)
        machine = os.uname().machine
        config = {
            "architecture": _ARCHITECTURES.get(machine, machine),
            "os": "linux",
            "rootfs": {"type": "layers", "diff_ids": [_digest(layer)]},
        }
        self.files: dict[str, tuple[str, bytes]] = {}
        """The media type and the content for each tag and digest."""
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_KIND}.manifest.v1+json",
            "config": self._add(f"{_KIND}.config.v1+json", json.dumps(config).encode()),
            "layers": [self._add(f"{_KIND}.layer.v1.tar+gzip", gzip.compress(layer))],
        }
        self.digest = str(self._add(f"{_KIND}.manifest.v1+json", json.dumps(manifest).encode())["digest"])
        self.files[self.tag] = self.files[self.digest]

    def _add(self, kind: str, content: bytes) -> dict[str, object]:
        self.files[_digest(content)] = (kind, content)
        return {"mediaType": kind, "digest": _digest(content), "size": len(content)}


@contextlib.contextmanager
def serving(image: TinyImage) -> Iterator[str]:
    """Serve the image in any repository, and give the host and port."""

    class Handler(socketserver.StreamRequestHandler):
        timeout = _SECONDS_FOR_A_REQUEST

        def handle(self) -> None:
            with contextlib.suppress(OSError, ValueError):
                first = self.rfile.read(1)
                # containerd may try TLS first, and takes an answer in plain HTTP for a sign to go without.
                if first == _TLS_HANDSHAKE:
                    self.wfile.write(_response("400 Bad Request"))
                    self.rfile.read()
                    return
                method, target, dummy = (first + self.rfile.readline()).decode().split()
                while self.rfile.readline().strip():
                    pass
                found = image.files.get(target.partition("?")[0].rpartition("/")[2])
                head = _response("200 OK", *found) if found else _response("404 Not Found")
                self.wfile.write(head + (found[1] if found and method == "GET" else b""))

    class Server(socketserver.ThreadingTCPServer):
        daemon_threads = True

    with Server(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()


def _response(status: str, kind: str = "text/plain", content: bytes = b"") -> bytes:
    """Return the head of a response with this content."""
    headers = [f"Content-Type: {kind}", f"Content-Length: {len(content)}", f"Docker-Content-Digest: {_digest(content)}"]
    return "\r\n".join([f"HTTP/1.1 {status}", *headers, "Connection: close", "", ""]).encode()


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
