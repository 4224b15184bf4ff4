"""Runs on a lab node: a slow registry on loopback, in which every name is an image of its own.

Each image is the lab's busybox, which the node has, with as many more layers as the number that ends its name. A name
that begins with `missing` is no image, one that begins with `big` unpacks to 200 MiB, and one that begins with
`private` needs the login slow:secret. Port 5001 asks everyone for a password, and /seen gives those that it has got.

A layer takes the seconds that were last sent to /pace/SECONDS, and none is served after /hold. /count says how many
images have a layer in flight, and the most since /hold. Port 5443 serves the same with a certificate that the node
does not trust. Port 5002 answers everything with a web page, and 5003 redirects to that.
All ports take TLS and plain HTTP, because containerd's versions differ in which they try on loopback.
"""

from __future__ import annotations

import base64
import collections
import functools
import gzip
import hashlib
import http.server
import json
import socket
import ssl
import tarfile
import threading
import time
from typing import Any

KIND = "application/vnd.oci.image"
PAGE = b"<html>Sign in</html>"
lock = threading.Lock()
released = threading.Event()
count = {"now": 0, "most": 0, "layers": 0, "seconds": 0}
in_flight: collections.Counter[str] = collections.Counter()
blobs: dict[str, bytes] = {}
seen: dict[str, int] = {}


def digest_of(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def stored(kind: str, content: bytes) -> dict[str, object]:
    digest = digest_of(content)
    blobs[digest] = content
    return {"mediaType": f"{KIND}.{kind}", "digest": digest, "size": len(content)}


def from_busybox(name: str) -> bytes:
    with tarfile.open("/opt/busybox.tar") as archive:
        member = archive.extractfile(name)
        assert member
        return member.read()


def layer(name: str) -> bytes:
    entry = tarfile.TarInfo(name)
    entry.size = 200 * 2**20 if name.startswith("big") else 0
    return entry.tobuf() + bytes(entry.size + 1024)


@functools.cache
def manifest(name: str) -> bytes:
    own = [layer(f"{name}.{number}") for number in range(int(name.rpartition("-")[2]))]
    config = json.loads(BASE_CONFIG)
    config["rootfs"]["diff_ids"] += map(digest_of, own)
    layers = [BASE_LAYER, *(stored("layer.v1.tar+gzip", gzip.compress(each, 1, mtime=0)) for each in own)]
    described = stored("config.v1+json", json.dumps(config).encode())
    return json.dumps({"schemaVersion": 2, "config": described, "layers": layers}).encode()


def slowly(image: str) -> None:
    with lock:
        in_flight[image] += 1
        count["now"] = len(+in_flight)
        count["most"] = max(count["most"], count["now"])
    released.wait()
    time.sleep(count["seconds"])
    with lock:
        in_flight[image] -= 1
        count["now"] = len(+in_flight)
        count["layers"] += 1


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        parts = self.path.split("?")[0].strip("/").split("/")
        login = base64.b64decode(self.headers.get("Authorization", "").partition("Basic ")[2]).decode()
        if self.server.server_address[1] in (5002, 5003):
            self.send_web_page()
            return
        is_collector = self.server.server_address[1] == 5001
        if is_collector and login:
            seen[login] = 1
        if is_collector or (len(parts) == 4 and parts[1].startswith("private") and login != "slow:secret"):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="lab"')
            self.end_headers()
            return
        if parts == ["hold"]:
            released.clear()
            count.update(most=0, layers=0)
        elif parts[0] == "pace":
            count["seconds"] = int(parts[1])
            released.set()
        body = json.dumps(seen if parts == ["seen"] else count).encode()
        if len(parts) > 4 or (len(parts) == 4 and parts[1].startswith("missing")):
            self.send_error(404)
            return
        if len(parts) == 4:
            body = manifest(parts[1]) if parts[2] == "manifests" else blobs[parts[3]]
        if body.startswith(b"\x1f\x8b") and self.command == "GET":
            slowly(parts[1])
        self.send_response(200)
        self.send_header("Content-Type", f"{KIND}.manifest.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def send_web_page(self) -> None:
        self.send_response(302 if self.server.server_address[1] == 5003 else 200)
        self.send_header("Location", "http://127.0.0.1:5002/login")
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(PAGE)))
        self.end_headers()
        self.wfile.write(PAGE if self.command == "GET" else b"")


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, certificate: str) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(certificate)

    def finish_request(self, request: Any, client_address: Any) -> None:
        is_handshake = request.recv(1, socket.MSG_PEEK) == b"\x16"
        with self._tls.wrap_socket(request, server_side=True) if is_handshake else request as connection:
            super().finish_request(connection, client_address)


BASE_CONFIG = from_busybox("config.json")
BASE_LAYER = stored("layer.v1.tar", from_busybox("layer.tar"))
released.set()
for other in (Server(5443, "/opt/mirror.pem"), *(Server(port, "/opt/registry.pem") for port in (5001, 5002, 5003))):
    threading.Thread(target=other.serve_forever, daemon=True).start()
Server(5000, "/opt/registry.pem").serve_forever()
