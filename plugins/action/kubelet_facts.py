"""Send PyYAML along, which the node may lack."""

from __future__ import annotations

from ..plugin_utils.action import ModuleAction


class ActionModule(ModuleAction):
    pass
