"""The checks on the variables of the role node_tuning that need no node."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils.host.errors import ProvisionError, quoted
from ...module_utils.host.quantities import amount, binary
from ...module_utils.tuning import hugepages, modules
from . import additions, kubespray, sysctl_settings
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
    loaded, blocked = (_modules(variables, f"node_tuning_{name}") for name in ("modules", "blocked_modules"))
    options: dict[str, dict[str, str]] = {}
    for module, given in (variables["node_tuning_module_options"] or {}).items():
        with variables.checking("node_tuning_module_options"):
            if given is not None:
                _put_once(options, _module(str(module)), _parameters(module, given))
    for name in sorted({*loaded, *options}.intersection(blocked)):
        variables.problems.append(f"node_tuning_blocked_modules has {name}, which is to be loaded or has options too.")
    pages: dict[str, int] = {}
    for size, count in (variables["node_tuning_hugepages"] or {}).items():
        with variables.checking("node_tuning_hugepages"):
            if count is not None:
                _put_once(pages, _page_size(size), _page_count(size, count))
    return {
        "sysctls": values,
        "limits": variables["node_tuning_limits"],
        "modules": loaded,
        "blocked_modules": blocked,
        "module_options": options,
        "transparent_hugepages": variables["node_tuning_transparent_hugepages"],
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


def _modules(variables: Variables, variable: str) -> list[str]:
    names = []
    for name in variables[variable] or []:
        with variables.checking(variable):
            names.append(_module(name.strip()))
    return list(dict.fromkeys(names))


def _module(name: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", name, re.ASCII):
        raise ProvisionError(f"{name!r} is no module's name. Give the name alone, such as br_netfilter.")
    return modules.plain(name)


def _parameters(module: object, given: object) -> dict[str, str]:
    """Check a module's parameters, and return their values as text.

    They are given as a mapping, or as text as in modprobe.d.
    """
    if isinstance(given, str):
        given = additions.module_parameters(given)
    if not isinstance(given, dict):
        raise ProvisionError(f"{module} is {quoted(given)}. Give a mapping of parameters, such as {{hashsize: 65536}}.")
    values = {}
    for name, value in given.items():
        text = str(int(value) if isinstance(value, bool) else value)
        is_one_word = isinstance(value, (str, int)) and re.fullmatch(r"[\w.,:;=+/@%^!-]+", text, re.ASCII)
        if not (re.fullmatch(r"[\w-]+", str(name), re.ASCII) and (is_one_word or value is None)):
            raise ProvisionError(
                f"{module} has {quoted(name)}: {quoted(value)}. Give a name, and a number or one word."
            )
        values.update({} if value is None else {modules.plain(str(name)): text})
    return values


def _page_size(size: object) -> str:
    """Return the size of a huge page as Kubernetes spells it.

    A page's size is always a power of two, so 2M can only mean 2Mi.
    """
    match = re.fullmatch(r"(?:hugepages-)?([1-9][0-9]{0,8}) ?([kmg])i?b?", str(size).strip().lower())
    if not match:
        raise ProvisionError(f"{size!r} is no size of a page. Give one such as 2Mi or 1Gi.")
    return binary(int(amount(f"{match[1]}{match[2].upper()}i")))


def _page_count(size: object, count: object) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(count)):
        raise ProvisionError(f"{size} is {quoted(count)}. Give the number of pages, such as 512.")
    return int(str(count))
