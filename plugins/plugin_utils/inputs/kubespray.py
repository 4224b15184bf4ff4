"""Read Kubespray's variables. Which of them count shows only on the node, so most faults are sent there too."""

from __future__ import annotations

import contextlib
import shlex
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ...module_utils.checks import fields
from ...module_utils.host.errors import ProvisionError, quoted
from ...module_utils.kubelet import config, schema
from ...module_utils.kubespray import containerd, table, versions
from ...module_utils.kubespray.containerd_table import COMPARED, Compared, ValueKind
from ...module_utils.kubespray.inventory import Inventory, field_of
from ...module_utils.kubespray.table import Applied, Form, Left, Shows
from ...module_utils.runtime import tables
from ...module_utils.runtime.dumped import Key
from . import sysctl_settings
from .variables import Variables

_NO_LIST = '""'
"""Kubespray's default for kubelet_enforce_node_allocatable."""
_CONTAINERD_1: dict[Key, str] = {("version",): "2"}
"""As a dump, it has `tables.placed` give one key for all the forms of a setting."""


def for_the_kubelet(variables: Variables) -> dict[str, Any]:
    values: dict[str, Any] = {}
    faults = {}
    unreadable = []
    for row in table.APPLIED if variables[table.SWITCH] else ():
        given = None
        try:
            given = variables.raw(row.name)
            if given is not None:
                values[row.name] = _checked(row, given)
        except ProvisionError as error:
            if row.is_for_every_layout:
                variables.problems.append(str(error))
            elif given is None:
                unreadable.append(row.name)
            else:
                faults[row.name] = str(error)
    for row in table.APPLIED:
        if (row.only_with and not values.get(row.only_with)) or values.get(row.unless):
            values.pop(row.name, None)
    if variables[table.SWITCH]:
        values.update(_only_compared(variables))
    shared: list[str] = []
    with contextlib.suppress(ProvisionError):
        shared = sorted(map(str, variables.without_additions("kubelet_config_extra_args") or {}))
    return Inventory(values, faults, unreadable, shared)._asdict()


def sysctls(variables: Variables) -> dict[str, Any]:
    """Return `additional_sysctl` with the variables that go with it, or what is wrong with them."""
    values = {}
    try:
        given = variables.raw(table.SYSCTLS) if variables[table.SWITCH] else None
        if not given:
            return {}
        for item in given if isinstance(given, list) else [given]:
            if not (isinstance(item, dict) and item.get("name") and item.get("value") is not None):
                raise ProvisionError(f"It has {quoted(item)}. Give each item a name and a value.")
            name = sysctl_settings.name(str(item["name"]))
            values[name] = sysctl_settings.value(name, item["value"])
        file = str(variables.raw("sysctl_file_path") or table.SYSCTL_FILE)
        if not (file.startswith("/") and file.isprintable()):
            raise ProvisionError(f"sysctl_file_path is {quoted(file)}. Give an absolute path.")
        is_lenient = _switch("sysctl_ignore_unknown_keys", variables.raw("sysctl_ignore_unknown_keys") or False)
    except ProvisionError as error:
        return {"fault": f"{table.SYSCTLS}: {error}"}
    return {"values": values, "file": file, "ignores_unknown_keys": is_lenient}


def _checked(row: Applied, given: object) -> Any:
    value = _converted(row, given)
    if value in (None, {}):
        return None
    review = fields.FieldReview(field_of(row, value), row.name)
    if review.wrong:
        raise ProvisionError(" ".join(review.wrong))
    return config.value_at(review.settings, row.path)


def _converted(row: Applied, given: object) -> object:
    if row.form is Form.AUTHORIZATION:
        return "Webhook" if _switch(row.name, given) else "AlwaysAllow"
    if row.form is Form.TRACING:
        return table.TRACING if _switch(row.name, given) else None
    if row.form is Form.COMMAS:
        if not isinstance(given, str):
            raise ProvisionError(f"{row.name} is {quoted(given)}. Give text with commas, such as pods,kube-reserved.")
        return None if given in (_NO_LIST, "") else [item.strip() for item in given.split(",")]
    if row.form is Form.GATES:
        if not (isinstance(given, list) and all(isinstance(item, str) and "=" in item for item in given)):
            raise ProvisionError(f"{row.name} is {quoted(given)}. Give a list such as [MemoryQoS=true].")
        return {name.strip(): value.strip() for name, dummy, value in (item.partition("=") for item in given)}
    if config.value_at(schema.tree(), row.path) == "bool":
        return _switch(row.name, given)
    # As in kube_cpu_reserved: 0.5, which Kubespray puts in quotes.
    return str(given) if isinstance(given, float) else given


def _switch(name: str, given: object) -> bool:
    try:
        return bool(boolean(given))
    except TypeError:
        raise ProvisionError(f"{name} is {quoted(given)}. Use true or false.") from None


def _only_compared(variables: Variables) -> dict[str, Any]:
    """Return the variables that we only compare with the node. One that cannot be read is Kubespray's to refuse."""
    values = {}
    for left in table.LEFT_TO_KUBESPRAY:
        with contextlib.suppress(ProvisionError, ValueError):
            values.update(_left(left, variables))
    for name in versions.NAMES:
        with contextlib.suppress(ProvisionError):
            if number := versions.number_in(str(variables.raw(name))):
                values[name] = number
    for row in COMPARED:
        with contextlib.suppress(ProvisionError):
            if wanted := _for_containerd(row, variables):
                values[row.name] = wanted
    return values


def _left(row: Left, variables: Variables) -> dict[str, Any]:
    given = variables.raw(row.name)
    if given in (None, [], {}) or (given == "" and not row.may_be_empty):
        return {}
    if row.unless and variables.raw(row.unless) is not None:
        return {}
    if row.only_with:
        other, needed = row.only_with
        is_on = variables.raw(other) is None or _switch(other, variables.raw(other))
        if is_on != needed:
            return {}
    if row.name in ("skydns_server", "manual_dns_server"):
        is_manual = variables.raw("dns_mode") == "manual"
        return {row.name: str(given)} if is_manual == (row.name == "manual_dns_server") else {}
    if row.shows in (Shows.BY_HAVING_FIELD, Shows.BY_HAVING_IN_UNIT):
        return {row.name: _switch(row.name, given)}
    if row.shows is Shows.AS_LABELS:
        is_ours = variables["feature_files_node_labels"] or not isinstance(given, dict)
        return {} if is_ours else {row.name: _not_set_by_us(given, variables["node_admin_labels"] or {})}
    items = [str(item) for item in (given if isinstance(given, list) else [given]) if item != ""]
    if row.shows is Shows.AS_TAINTS:
        ours = variables["node_admin_taints"] or []
        # To kubectl, a taint that ends in a dash is one to remove.
        return {row.name: [text for text in items if text not in ours and not text.endswith("-")]}
    return {row.name: shlex.split(" ".join(items)) if row.shows is Shows.AS_FLAGS else items}


def _not_set_by_us(labels: dict[Any, Any], ours: dict[Any, Any]) -> dict[str, str]:
    return {str(name): "" if value is None else str(value) for name, value in labels.items() if name not in ours}


def _for_containerd(row: Compared, variables: Variables) -> list[Any]:
    """Return what a variable asks of containerd, without what a variable of ours gives it."""
    given = variables.raw(row.name)
    if given in (None, [], {}) or any(variables.raw(other) is not None for other in row.unless):
        return []
    if row.kind is ValueKind.LOGINS:
        return sorted(_registries_in(given) - _registries_with_our_login(variables))
    ours = _our_settings(variables)
    wanted = []
    for key, value in _settings_in(row, given).items():
        own = ours.get(tables.placed(_CONTAINERD_1, key))
        is_ours = own is not None and containerd.is_same(row.kind, str(value), str(own))
        if isinstance(value, (str, int, float)) and not is_ours:
            wanted.append([list(key), str(value)])
    return wanted


def _settings_in(row: Compared, given: object) -> dict[Key, object]:
    if row.kind is ValueKind.HANDLERS:
        settings: dict[Key, object] = {}
        for handler in (each for each in _mappings_in(given) if each.get("name")):
            own_table = (*row.key, str(handler["name"]))
            settings[(*own_table, "runtime_type")] = handler.get("type")
            settings.update(_below((*own_table, "options"), handler.get("options")))
        return settings
    if row.kind is ValueKind.TABLE:
        return _below(row.key, given)
    if row.kind is ValueKind.SWITCH:
        return {row.key: _switch(row.name, given)}
    if row.kind is ValueKind.OPPOSITE_SWITCH:
        return {row.key: not _switch(row.name, given)}
    if row.kind is ValueKind.ONLY_IF_TRUE:
        return {row.key: True} if _switch(row.name, given) else {}
    return {row.key: given}


def _below(above: Key, given: object) -> dict[Key, object]:
    return {(*above, str(name)): value for name, value in given.items()} if isinstance(given, dict) else {}


def _mappings_in(given: object) -> list[dict[Any, Any]]:
    return [item for item in (given if isinstance(given, list) else [given]) if isinstance(item, dict)]


def _our_settings(variables: Variables) -> dict[Key, object]:
    given = None if variables["node_runtime_state"] == "absent" else variables["node_runtime_config"]
    return {tables.placed(_CONTAINERD_1, key): value for key, value in config.leaves(given or {})}


def _registries_in(logins: object) -> set[str]:
    """Return the registries for which Kubespray has a whole login. Nothing else of a login leaves the controller."""
    whole = [login for login in _mappings_in(logins) if "auth" in login or {"username", "password"} <= login.keys()]
    return {containerd.registry_of(login["registry"]) for login in whole if isinstance(login.get("registry"), str)}


def _registries_with_our_login(variables: Variables) -> set[str]:
    logins = None if variables["image_pulls_state"] == "absent" else variables["image_pulls_logins"]
    return {containerd.registry_of(str(host)) for host, login in (logins or {}).items() if login is not None}
