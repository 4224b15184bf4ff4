"""The checks on the variables of the role swap that need no node."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.host.errors import quoted
from ...module_utils.swap import size
from ...module_utils.swap.spec import Spec
from . import kubespray
from .argument_specs import OF_ROLE
from .variables import Variables


def spec(variables: Variables) -> dict[str, Any]:
    given: dict[str, Any] = {
        name.removeprefix("swap_"): option.get("default") for name, option in OF_ROLE["swap"].items()
    }
    given.update(
        state=variables["swap_state"],
        directory=variables.path("swap_directory"),
        device=variables.path("swap_device"),
        others=variables["swap_others"],
    )
    if given["state"] == "absent":
        return given
    given.update(
        backend=variables["swap_backend"],
        size=variables["swap_size"],
        encrypt=variables["swap_encrypt"],
        priority=variables.number("swap_priority", 0, 32767),
        swappiness=variables.number("swap_swappiness", 0, 200),
        protect_system=variables["swap_protect_system"],
        system_io_latency=variables["swap_system_io_latency"],
        tune=variables["swap_tune"],
        kubesprays_sysctls=list(kubespray.sysctls(variables).get("values", {})),
    )
    wanted = Spec(**given)
    with variables.checking():
        if wanted.size is not None:
            size.parse(wanted.size)
    variables.problems += _problems(wanted)
    return given


def _problems(wanted: Spec) -> list[str]:
    problems = []
    if wanted.backend == "device" and not wanted.device:
        problems.append("swap_backend is device, but swap_device is unset. Name a disk or partition.")
    if wanted.backend == "device" and wanted.size:
        problems.append(
            f"swap_size is {quoted(wanted.size)}, but a device is used whole. Set it to null for this host."
        )
    if wanted.backend == "zram" and wanted.encrypt:
        problems.append("swap_encrypt is true, but zram never reaches a disk. Set it to false for this host.")
    if wanted.system_io_latency is not None and not re.fullmatch(r"[1-9][0-9]{0,5}ms", wanted.system_io_latency):
        problems.append(f"swap_system_io_latency is {quoted(wanted.system_io_latency)}. Give milliseconds, as in 50ms.")
    return problems
