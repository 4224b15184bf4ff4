"""Container images, as archives that `ctr images import` takes."""

from __future__ import annotations

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence

POD_IMAGE = "lab.invalid/busybox:1"


def archive(name: str, files: Mapping[str, bytes], entrypoint: Sequence[str] = ()) -> bytes:
    """Return an image of one layer, in which every file is executable."""
    layer = _tar(files)
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Entrypoint": list(entrypoint)},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    documents = {"config.json": config, "manifest.json": manifest}
    return _tar({"layer.tar": layer, **{path: json.dumps(each).encode() for path, each in documents.items()}})


def of_busybox(program: bytes) -> bytes:
    """Return POD_IMAGE, which sleeps until told to stop. It serves as the pause image and for every test's pods."""
    return archive(
        POD_IMAGE, {"busybox": program}, ["/busybox", "sh", "-c", "trap exit TERM; /busybox sleep 9999999 & wait"]
    )


def _tar(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as packed:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            packed.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()
