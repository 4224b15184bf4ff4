"""A connection to a node that answers at once, with what a real node said to the same run."""

from __future__ import annotations

import time
from pathlib import Path

from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: replay
short_description: Answer each module run from a recording
description: The folder has the answers in the files 0, 1 and so on, and gets the time of each host's calls in `calls`.
options:
  folder:
    description: The recording.
    vars: [{name: replay_folder}]
  first:
    description: The number of the answer to a host's first module run.
    type: int
    default: 0
    vars: [{name: replay_first}]
"""
# One lab node gives no recording of a rollout's look at the nodes before it.
_FREE_AND_WELL = b"""{
    "refusal": "", "other": null, "unfinished": null, "seconds_free": null, "is_held": true,
    "fault": "", "standing": {"fault": ""}
}"""


class Connection(ConnectionBase):
    transport = "replay"
    has_pipelining = True
    always_pipeline_modules = True

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        folder = Path(self.get_option("folder"))
        # Release 0.3.0 calls that module `_turn`.
        if any(name in (in_data or b"") for name in (b"modules._visit", b"modules._turn")):
            with (folder / "other-calls").open("a") as calls:
                calls.write(".")
            return 0, _FREE_AND_WELL, b""
        with (folder / "calls" / self._play_context.remote_addr).open("a+") as calls:
            calls.seek(0)
            number = self.get_option("first") + len(calls.readlines())
            calls.write(f"{time.time()}\n")
        # Each host has to seem a machine of its own.
        own = f'"machine": "{self._play_context.remote_addr}'.encode()
        return 0, (folder / str(number)).read_bytes().replace(b'"machine": "', own), b""

    def _connect(self) -> Connection:
        return self

    def put_file(self, in_path: str, out_path: str) -> None:
        raise NotImplementedError

    def fetch_file(self, in_path: str, out_path: str) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Do nothing, since no connection is open."""
