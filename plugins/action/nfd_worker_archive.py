"""Build the zipapp on the controller."""

from __future__ import annotations

import base64
from typing import Any

from ..plugin_utils import archive
from ..plugin_utils.action import ModuleAction


class ActionModule(ModuleAction):
    def module_options(self, given: dict[str, Any]) -> dict[str, Any]:
        return {**given, "_archive": base64.b64encode(archive.worker()).decode()}
