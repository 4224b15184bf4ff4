"""Runs on a lab node: a slow registry on loopback, in which every name is an image of its own.

A layer takes the seconds that were last sent to /pace/SECONDS, and none is served before that. /count says how many
are being fetched, and the most since /hold.
"""

from __future__ import annotations

import gzip
import hashlib
import http.server
import io
import json
import tarfile
import threading
import time

lock, released = threading.Lock(), threading.Event()
count = {"now": 0, "most": 0, "done": 0, "seconds": 0}
blobs: dict[str, bytes] = {}
KIND = "application/vnd.oci.image"


def stored(kind: str, content: bytes) -> dict[str, object]:
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    blobs[digest] = content
    return {"mediaType": f"{KIND}.{kind}", "digest": digest, "size": len(content)}


def manifest(name: str) -> bytes:
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo(name))
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getvalue()).hexdigest()}"]}
    config = stored("config.v1+json", json.dumps({"architecture": "amd64", "os": "linux", "rootfs": rootfs}).encode())
    layers = [stored("layer.v1.tar+gzip", gzip.compress(layer.getvalue(), mtime=0))]
    return json.dumps({"schemaVersion": 2, "config": config, "layers": layers}).encode()


def slowly() -> None:
    with lock:
        count["now"] += 1
        count["most"] = max(count["most"], count["now"])
    released.wait()
    time.sleep(count["seconds"])
    with lock:
        count["now"] -= 1
        count["done"] += 1


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        parts = self.path.split("?")[0].strip("/").split("/")
        if parts == ["hold"]:
            released.clear()
            count.update(most=0, done=0)
        elif parts[0] == "pace":
            count["seconds"] = int(parts[1])
            released.set()
        body = json.dumps(count).encode()
        if len(parts) == 4:
            body = manifest(parts[1]) if parts[2] == "manifests" else blobs[parts[3]]
        if body.startswith(b"\x1f\x8b") and self.command == "GET":
            slowly()
        self.send_response(200)
        self.send_header("Content-Type", f"{KIND}.manifest.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET


http.server.ThreadingHTTPServer(("127.0.0.1", 5000), Handler).serve_forever()
