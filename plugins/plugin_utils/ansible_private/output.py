"""What decides how Ansible prints a task's result. Its own plugins use these keys, and it documents none."""

from __future__ import annotations

from ansible import constants
from ansible.plugins.loader import callback_loader

ALWAYS_PRINTED = "_ansible_verbose_always"
"""A result with this key is printed without -v, as that of `debug` is."""
NEVER_PRINTED = "_ansible_verbose_override"
"""A result with this key is not printed even with -v, as that of `setup` is not."""
_SETTING = "display_ok_hosts"


def shows_ok_hosts() -> bool | None:
    """Return whether the stdout callback shows hosts that are ok, or None if it has no such setting.

    Only the callbacks that write for people have this setting.
    """
    name = callback_loader.get(constants.DEFAULT_STDOUT_CALLBACK, class_only=True)._load_name
    if _SETTING not in constants.config.get_configuration_definitions("callback", name):
        return None
    return bool(constants.config.get_config_value(_SETTING, plugin_type="callback", plugin_name=name))
