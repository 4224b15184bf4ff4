"""Lines for people. Ansible would print them inside JSON, and with display_ok_hosts = false not at all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ansible import constants
from ansible.plugins.loader import callback_loader
from ansible.utils.display import Display

PLAIN = "plain_lines"
"""The key of a result whose `msg` is to be printed as it is."""
_SETTING = "display_ok_hosts"


def say(lines: Sequence[str]) -> bool:
    """Print lines on the console, and return whether they were printed.

    They are not if the output is for a program, as with the callback json.
    """
    if _shows_ok_hosts() is None:
        return False
    Display().display("\n".join(lines))
    return True


def show(result: dict[str, Any]) -> None:
    if result.pop(PLAIN, False) and say(result["msg"]):
        del result["_ansible_verbose_always"]
        result["_ansible_verbose_override"] = True
    lines = result["msg"] if result.get("_ansible_verbose_always") else []
    warnings = result.get("warnings", [])
    if (lines or warnings) and not (result.get("failed") or result.get("changed")) and _shows_ok_hosts() is False:
        for warning in warnings:
            # Display().warning would put it back into the result.
            Display().display(f"[WARNING]: {warning}", color=constants.COLOR_WARN, stderr=True)
        if lines:
            say(lines)


def _shows_ok_hosts() -> bool | None:
    """Return whether the stdout callback shows hosts that are ok, or None if it has no such setting.

    Only the callbacks that write for people have this setting.
    """
    name = callback_loader.get(constants.DEFAULT_STDOUT_CALLBACK, class_only=True)._load_name
    if _SETTING not in constants.config.get_configuration_definitions("callback", name):
        return None
    return bool(constants.config.get_config_value(_SETTING, plugin_type="callback", plugin_name=name))
