"""Check the labels while YAML's types still show what the user wrote."""

from __future__ import annotations

from typing import Any

from ..module_utils.labels import managed
from ..plugin_utils.action import CheckedAction
from ..plugin_utils.variables import Variables


class ActionModule(CheckedAction):
    def module_arguments(self, arguments: dict[str, Any], variables: Variables) -> dict[str, Any]:
        if arguments.get("name") is not None:
            entry = {key: arguments.get(key) for key in ("labels", "expires", "state")}
            checked = managed.check(arguments["name"], entry)
            arguments = {**arguments, **checked._asdict()}
        return super().module_arguments(arguments, variables)
