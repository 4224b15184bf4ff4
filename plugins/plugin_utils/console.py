"""Lines for people. Ansible would print them inside JSON, and with display_ok_hosts = false not at all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from .ansible_private.output import ALWAYS_PRINTED, NEVER_PRINTED, shows_ok_hosts

PLAIN = "plain_lines"
"""The key of a result whose `msg` is to be printed as it is."""


def say(lines: Sequence[str]) -> bool:
    """Print lines on the console, and return whether they were printed.

    They are not if the output is for a program, as with the callback json.
    """
    if shows_ok_hosts() is None:
        return False
    Display().display("\n".join(lines))
    return True


def show(result: dict[str, Any]) -> None:
    if result.pop(PLAIN, False) and say(result["msg"]):
        del result[ALWAYS_PRINTED]
        result[NEVER_PRINTED] = True
    lines = result["msg"] if result.get(ALWAYS_PRINTED) else []
    warnings = result.get("warnings", [])
    if (lines or warnings) and not (result.get("failed") or result.get("changed")) and shows_ok_hosts() is False:
        for warning in warnings:
            # Display().warning would put it back into the result.
            Display().display(f"[WARNING]: {warning}", color=constants.COLOR_WARN, stderr=True)
        if lines:
            say(lines)
