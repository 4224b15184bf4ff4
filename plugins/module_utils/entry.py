"""What every module does around its one call."""

from __future__ import annotations

import base64
import contextlib
import os
import sys
from typing import TYPE_CHECKING, Any, Callable, Iterator

from .host import memory_file
from .host.errors import ChangeError, describe
from .host.root import STATE_DIR, Root
from .host.secrets import Secrets

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule

UNLOGGED = {"type": "str", "no_log": True}
LIBRARIES = {"_libraries": UNLOGGED}
SPEC = {"spec": UNLOGGED}


def answer(module: AnsibleModule, call: Callable[[], dict[str, Any]], secrets: Secrets | None = None) -> None:
    """Make the call, and end the module with its result. Once it has changed anything, it raises only ChangeError."""
    secrets = secrets or Secrets()
    hide = secrets.hide
    # The way to the API server is the kubelet's, not the play's or the login's.
    for name in ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"):
        os.environ.pop(name, None)
    try:
        secrets.add_recorded(Root().path(STATE_DIR))
        with _importable(module.params.get("_libraries") or ""):
            result = call()
    except ChangeError as error:
        module.fail_json(msg=hide(str(error)))
    except Exception as error:
        hint = " Use become: true." if isinstance(error, PermissionError) or "Permission denied" in str(error) else ""
        module.fail_json(msg=f"{hide(describe(error)).rstrip('.')}.{hint} Nothing was changed.")
    for warning in result.pop("warnings", []):
        module.warn(hide(warning))
    module.exit_json(**result)


@contextlib.contextmanager
def _importable(zip_in_base64: str) -> Iterator[None]:
    """Offer the controller's PyYAML. The node's own, which is already compiled, comes first."""
    # In memory, so that facts and check mode write nothing to the node.
    with memory_file.holding(base64.b64decode(zip_in_base64)) as stream:
        sys.path.append(memory_file.path_of(stream))
        yield
