"""Print the seconds from the manifest of a static pod until its container runs. The argument is the pod's image."""

from __future__ import annotations

import contextlib
import json
import sys
import time
import uuid
from pathlib import Path

NAME = f"timed-{uuid.uuid4().hex[:8]}"
MANIFEST = Path("/etc/kubernetes/manifests/timed.json")
OLDER = set(Path("/proc").glob("[0-9]*"))


def _runs() -> bool:
    for process in set(Path("/proc").glob("[0-9]*")) - OLDER:
        with contextlib.suppress(OSError):
            if f"TIMED={NAME}".encode() in (process / "environ").read_bytes():
                return True
    return False


container = {"name": "main", "image": sys.argv[1], "env": [{"name": "TIMED", "value": NAME}]}
spec = {"containers": [container], "terminationGracePeriodSeconds": 1}
draft = MANIFEST.with_name(".timed")
draft.write_text(json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": NAME}, "spec": spec}))
began = time.monotonic()
draft.rename(MANIFEST)
while not _runs():
    time.sleep(0.05)
print(time.monotonic() - began)
MANIFEST.unlink()
while _runs():
    time.sleep(0.05)
