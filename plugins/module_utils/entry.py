"""What every module does around its one call."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Callable

from . import bundle
from .host.errors import ChangeError, NothingKeptError, describe
from .host.root import STATE_DIR, Root
from .host.secrets import Secrets

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

LIBRARIES = {"_libraries": bundle.UNLOGGED}


def answer(module: AnsibleModule, call: Callable[[], dict[str, Any]], secrets: Secrets | None = None) -> None:
    """Make the call, and end the module with its result. Once it has changed anything, it raises only ChangeError."""
    secrets = secrets or Secrets()
    hide = secrets.hide
    # The way to the API server is the kubelet's, not the play's or the login's.
    for name in ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"):
        os.environ.pop(name, None)
    try:
        secrets.add_recorded(Root().path(STATE_DIR))
        if module.params.get("_libraries"):
            bundle.offer(module.params["_libraries"])
        result = call()
    except ChangeError as error:
        module.fail_json(msg=hide(str(error)), changed=not isinstance(error, NothingKeptError))
    except Exception as error:
        hint = " Use become: true." if isinstance(error, PermissionError) or "Permission denied" in str(error) else ""
        module.fail_json(msg=f"{hide(describe(error)).rstrip('.')}.{hint} Nothing was changed.", changed=False)
    for warning in result.pop("warnings", []):
        module.warn(hide(warning))
    module.exit_json(**result)
