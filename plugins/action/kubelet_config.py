"""Check the options on the controller, and change the part `kubelet`."""

from __future__ import annotations

from ..plugin_utils.node_action import PartModuleAction


class ActionModule(PartModuleAction):
    role = "kubelet"
