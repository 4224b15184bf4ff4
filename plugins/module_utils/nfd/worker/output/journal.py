"""What the worker tells systemd and its journal."""

from __future__ import annotations

import contextlib
import os
import socket
import sys

from ....host.errors import ProvisionError
from ....host.root import STATE_DIR
from ....host.secrets import Secrets


class Journal:
    def __init__(self, state_dir: str = STATE_DIR) -> None:
        self._state_dir = state_dir
        self._secrets = Secrets()
        self._lasting: dict[str, list[str]] = {}

    def say(self, message: str) -> None:
        # A playbook run may have brought new ones since the last line.
        with contextlib.suppress(ProvisionError):
            self._secrets.add_recorded(self._state_dir)
        message = self._secrets.hide(message)
        # The log may be a file on a full disk.
        with contextlib.suppress(OSError):
            os.write(sys.stderr.fileno(), f"{message}\n".encode("utf-8", "backslashreplace"))

    def say_once(self, topic: str, messages: list[str]) -> None:
        """Log a problem when it begins, not for as long as it lasts."""
        said = set(self._lasting.get(topic, ()))
        for message in messages:
            if message not in said:
                self.say(message)
        self._lasting[topic] = messages

    def count(self, *topics: str) -> int:
        return sum(len(self._lasting.get(topic, ())) for topic in topics)


def notify(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)


def watchdog_interval() -> float:
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 4e6 if microseconds.isdecimal() else float("inf")
