"""Check the labels while YAML's types still show what the user wrote."""

from __future__ import annotations

from typing import Any

from ..plugin_utils.action import ModuleAction
from ..plugin_utils.inputs.feature_files import label_file


class ActionModule(ModuleAction):
    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        if given.get("name") is None:
            return super().module_options(given)  # The module says that it is required.
        variables = self.variables()
        file = label_file(variables, given["name"], {key: given.get(key) for key in ("labels", "expires", "state")})
        variables.raise_problems()
        return super().module_options({**given, **file._asdict()})
