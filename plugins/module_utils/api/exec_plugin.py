"""Credentials from the program that a kubeconfig's `exec` names."""

from __future__ import annotations

import json
import os
from typing import Any, Mapping

from ..host.errors import ProvisionError

TIMEOUT = 30


def run(given: dict[str, Any], folder: str, cluster: dict[str, object], environment: Mapping[str, str]) -> Any:
    """Return the status of the plugin's ExecCredential. What it prints is a secret, so no error quotes that."""
    import subprocess  # Few kubeconfigs need it, and the worker's memory counts.

    command = str(given.get("command", ""))
    spec = {"interactive": False, **({"cluster": cluster} if given.get("provideClusterInfo") else {})}
    request = {"apiVersion": given.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    try:
        variables = {str(entry["name"]): str(entry["value"]) for entry in given.get("env") or []}
        result = subprocess.run(
            [os.path.join(folder, command) if "/" in command else command, *map(str, given.get("args") or [])],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**environment, **variables, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            timeout=TIMEOUT,
            check=False,
        )
        status = {} if result.returncode else dict(json.loads(result.stdout)["status"])
    except OSError as error:
        fault = f"cannot be run: {error.strerror}"
    except subprocess.TimeoutExpired:
        fault = f"did not finish within {TIMEOUT} s"
    except (ValueError, LookupError, TypeError):
        fault = "gave no ExecCredential"
    else:
        if status.get("token") or status.get("clientCertificateData"):
            return status
        fault = f"ended with {result.returncode} and gave no credentials"
    raise ProvisionError(f"The credential plugin {command} {fault}. Run it by hand to see why.")
