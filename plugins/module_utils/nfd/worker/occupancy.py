"""A worker holds its state folder while it runs. Beside it, a second worker or a prune would make labels flap."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import Iterator

from ...host.errors import ProvisionError
from ...host.waiting import until

# Whoever only asks whether a worker runs holds the folder too, for an instant.
_PATIENCE = 0.5


def is_occupied(state_dir: str) -> bool:
    with contextlib.suppress(ProvisionError), occupying(state_dir, patience=0):
        return False
    return True


@contextlib.contextmanager
def occupying(state_dir: str, patience: float = _PATIENCE) -> Iterator[None]:
    with contextlib.ExitStack() as cleanup:
        # The worker runs without a state folder too.
        with contextlib.suppress(OSError):
            descriptor = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
            cleanup.callback(os.close, descriptor)
            if not until(lambda: _lock(descriptor), patience, 0.02):
                raise ProvisionError(
                    "The worker is running, and would put its labels back. "
                    "Run `systemctl stop kubenode-nfd-worker` first, or use the playbooks site and prune."
                )
        yield


def _lock(descriptor: int) -> bool:
    with contextlib.suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
