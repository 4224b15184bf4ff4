"""With display_ok_hosts = false, Ansible prints nothing of a task that has changed nothing, such as the plan."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.plugins.loader import callback_loader
from ansible.utils.display import Display

_SETTING = "display_ok_hosts"


def show_if_hidden(result: Mapping[str, Any]) -> None:
    lines = result["msg"] if result.get("_ansible_verbose_always") else []
    warnings = result.get("warnings", [])
    if (lines or warnings) and _hides_ok_hosts():
        for warning in warnings:
            # Display().warning would put it back into the result.
            Display().display(f"[WARNING]: {warning}", color=constants.COLOR_WARN, stderr=True)
        if lines:
            Display().display("\n".join(lines))


def _hides_ok_hosts() -> bool:
    name = callback_loader.get(constants.DEFAULT_STDOUT_CALLBACK, class_only=True)._load_name
    has_setting = _SETTING in constants.config.get_configuration_definitions("callback", name)
    return has_setting and not constants.config.get_config_value(_SETTING, plugin_type="callback", plugin_name=name)
