"""What every module does around its one call."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Callable

from .host.errors import ChangeError, ProvisionError
from .host.payload import offer_libraries, unpack

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

OPAQUE = {"type": "str", "no_log": True}
REQUEST = {"_request": {**OPAQUE, "required": True}, "_libraries": OPAQUE}


def request_of(module: AnsibleModule) -> Any:
    return json.loads(unpack(module.params["_request"]))


def answer(module: AnsibleModule, call: Callable[[], dict[str, Any]]) -> None:
    try:
        if module.params.get("_libraries"):
            offer_libraries(module.params["_libraries"])
        result = call()
    except ChangeError as error:
        module.fail_json(msg=str(error))
    except (ProvisionError, OSError) as error:
        hint = " Use become: true." if isinstance(error, PermissionError) or "Permission denied" in str(error) else ""
        module.fail_json(msg=f"{str(error).rstrip('.')}.{hint} Nothing was changed.")
    for warning in result.pop("warnings", []):
        module.warn(warning)
    module.exit_json(**result)
