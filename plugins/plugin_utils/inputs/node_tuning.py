"""The checks on the variables of the role node_tuning that need no node."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.host.errors import ProvisionError, quoted
from ...module_utils.host.quantities import amount, binary
from ...module_utils.tuning import hugepages, modules
from . import kubespray, sysctl_settings
from .variables import Variables


def spec(variables: Variables) -> dict[str, Any]:
    if variables["node_tuning_state"] == "absent":
        return {}
    values: dict[str, str] = {}
    for key, value in (variables["node_tuning_sysctls"] or {}).items():
        with variables.checking("node_tuning_sysctls"):
            if value is not None:
                name = _sysctl_name(str(key))
                _put_once(values, name, sysctl_settings.value(name, value))
    names = []
    for name in variables["node_tuning_modules"] or []:
        with variables.checking():
            names.append(_module(name.strip()))
    pages: dict[str, int] = {}
    for size, count in (variables["node_tuning_hugepages"] or {}).items():
        with variables.checking("node_tuning_hugepages"):
            if count is not None:
                _put_once(pages, _page_size(size), _page_count(size, count))
    return {
        "sysctls": values,
        "limits": variables["node_tuning_limits"],
        "modules": list(dict.fromkeys(names)),
        "hugepages": pages,
        "kubespray": kubespray.sysctls(variables),
    }


def _put_once(found: dict[str, Any], key: str, value: object) -> None:
    if found.setdefault(key, value) != value:
        raise ProvisionError(f"{key} is there twice, with different values. Remove one.")


def _sysctl_name(key: str) -> str:
    name = sysctl_settings.name(key, takes_systemds_forms=True)
    if name.lstrip("-").startswith(hugepages.SYSCTL):
        raise ProvisionError(f"The kubelet would not see a change of {name}. Use node_tuning_hugepages.")
    return name


def _module(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise ProvisionError(f"node_tuning_modules has {name!r}. Give a module's name alone, such as br_netfilter.")
    return modules.plain(name)


def _page_size(size: object) -> str:
    """A page's size is always a power of two, so 2M can only mean 2Mi."""
    match = re.fullmatch(r"(?:hugepages-)?([1-9][0-9]{0,8}) ?([kmg])i?b?", str(size).strip().lower())
    if not match:
        raise ProvisionError(f"{size!r} is no size of a page. Give one such as 2Mi or 1Gi.")
    return binary(int(amount(f"{match[1]}{match[2].upper()}i")))


def _page_count(size: object, count: object) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(count)):
        raise ProvisionError(f"{size} is {quoted(count)}. Give the number of pages, such as 512.")
    return int(str(count))
