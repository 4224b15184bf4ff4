"""The options of a role's module, from the role's argument specs."""

from __future__ import annotations

import json

from ..plugin_utils.inputs.argument_specs import VARIABLES, module_options

_ASSUME_DRAINED = {
    "description": "In check mode, do not refuse what a drain would fix. Set it if you drain before the real run.",
    "type": "bool",
    "default": False,
}


def _documentation(role: str) -> str:
    options = {name: dict(VARIABLES[variable]) for name, variable in module_options(role).items()}
    for option in options.values():
        if "choices" in option:
            option["choices"] = list(filter(None, option["choices"]))
    return json.dumps({"options": {**options, "assume_drained": _ASSUME_DRAINED}})


class ModuleDocFragment:
    # ansible-test's yamllint crashes on a computed value, unless it is annotated.
    KUBELET: str = _documentation("kubelet")
    SWAP: str = _documentation("swap")
