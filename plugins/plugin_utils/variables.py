"""The roles' variables, checked and turned into what the modules take. None of this needs a node."""

from __future__ import annotations

import datetime
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils.host.errors import ProvisionError
from ..module_utils.kubelet import layout, settings
from ..module_utils.labels import custom, managed, options, service_options
from ..module_utils.rules.shapes import within
from ..module_utils.swap import size
from ..module_utils.swap.request import Request
from ..module_utils.worker.service import digest
from . import archive

_TEMPLATE = Path(__file__).resolve().parents[2] / "roles/kubelet/templates/drop-in.conf.j2"
_STATES = ("present", "absent")


class Variables:
    def __init__(self, lookup: Callable[[str], Any]) -> None:
        self.get = lookup

    def choice(self, name: str, choices: Sequence[str]) -> str:
        """Return one of `choices`, of which the first is the default."""
        value = self.get(name)
        if value is not None and value not in choices:
            raise ProvisionError(f"{name} is {value!r}. Use {' or '.join(choices)}.")
        return str(value or choices[0])

    def flag(self, name: str) -> bool | None:
        value = self.get(name)
        try:
            return None if value is None else bool(boolean(value))
        except TypeError:
            raise ProvisionError(f"{name} is {value!r}. Use true or false.") from None

    def seconds(self, name: str, default: int, least: int) -> int:
        value = self.get(name)
        if value is not None and not (re.fullmatch(r"[0-9]{1,6}", str(value)) and int(value) >= least):
            raise ProvisionError(f"{name} is {value!r}. Give a whole number of seconds, at least {least}.")
        return default if value is None else int(value)

    def number(self, name: str, most: int) -> int | None:
        value = self.get(name)
        if value is not None and not (re.fullmatch(r"[0-9]{1,6}", str(value)) and int(value) <= most):
            raise ProvisionError(f"{name} is {value!r}. Give a whole number from 0 to {most}.")
        return None if value is None else int(value)

    def path(self, name: str) -> str | None:
        value = self.get(name)
        if value is not None and not (isinstance(value, str) and re.fullmatch(r"/[^\x00-\x1f\\]*", value)):
            raise ProvisionError(f"{name} is {value!r}. Give an absolute path, with no backslash.")
        return None if value is None else os.path.normpath(value)


def plain(value: object) -> Any:
    """Strip Ansible's own types, and open vaulted text."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, (bool, datetime.date)):
        return value
    if isinstance(value, (int, float)):
        return value + 0
    return "".join(str(value))


def kubelet(variables: Variables) -> dict[str, object]:
    fields = {}
    if variables.choice("kubelet_state", _STATES) == "present":
        fields = settings.build(
            variables.get("kubelet_max_parallel_image_pulls"),
            variables.flag("kubelet_fail_swap_on"),
            variables.get("kubelet_swap_behavior"),
            variables.get("kubelet_config_extra_args"),
        )
    # Plain Jinja renders once, so braces in a user's text stay text.
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["to_json"] = _one_line
    return {
        "manage_kubelet": True,
        "says_unlimited": bool(fields) and variables.get("kubelet_max_parallel_image_pulls") == "unlimited",
        "drop_in": environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(settings=fields)
        if fields
        else None,
    }


def whole_node(variables: Variables) -> dict[str, object]:
    return {
        "files": label_files(variables),
        "node": node_change(variables, ("kubelet", "swap"), planning=True),
        "config": worker_config(variables),
        "archive_digest": digest(archive.worker()),
        "is_control_plane": "kube_control_plane" in (variables.get("group_names") or []),
    }


def node_change(variables: Variables, parts: Sequence[str], planning: bool) -> dict[str, object]:
    return {
        **_restart(variables, planning),
        **(kubelet(variables) if "kubelet" in parts else {}),
        "swap": swap(variables)._asdict() if "swap" in parts else None,
    }


def _restart(variables: Variables, planning: bool) -> dict[str, object]:
    """Return what both roles need to know in order to restart the kubelet."""
    hooks = {name: variables.path(name) for name in ("kubelet_before_restart", "kubelet_after_restart")}
    for name, path in hooks.items():
        if path and not os.path.isfile(path):
            raise ProvisionError(f"{name} is {path}, which is no file on the controller. Name a file of tasks.")
    return {
        "layout": variables.choice("kubelet_layout", ("auto", *layout.NAMES)),
        "verify_timeout": variables.seconds("kubelet_verify_timeout", default=120, least=20),
        "verify_kubeconfig": variables.path("kubelet_verify_kubeconfig"),
        "allow_pod_loss": bool(variables.flag("kubelet_allow_pod_loss")),
        "hook_comes_first": planning and bool(hooks["kubelet_before_restart"]),
    }


def swap(variables: Variables) -> Request:
    request = Request(
        absent=variables.choice("swap_state", _STATES) == "absent",
        directory=variables.path("swap_directory") or Request().directory,
        device=variables.path("swap_device"),
    )
    if request.absent:
        return request
    request = request._replace(
        backend=variables.choice("swap_backend", ("file", "zram", "device")),
        size=variables.get("swap_size"),
        encrypt=bool(variables.flag("swap_encrypt")),
        priority=variables.number("swap_priority", most=32767),
        swappiness=variables.number("swap_swappiness", most=200),
        protect_system=bool(variables.flag("swap_protect_system")),
        system_io_latency=variables.get("swap_system_io_latency"),
    )
    if request.size is not None:
        size.parse(request.size)
    if request.backend == "device" and not request.device:
        raise ProvisionError("swap_backend is device, but swap_device is unset. Name a disk or partition.")
    if request.backend == "device" and request.size:
        raise ProvisionError(
            f"swap_size is {request.size!r}, but a device is used whole. Set it to null for this host."
        )
    if request.backend == "zram" and request.encrypt:
        raise ProvisionError("swap_encrypt is true, but zram never reaches a disk. Set it to false for this host.")
    if request.system_io_latency is not None and not re.fullmatch(r"[1-9][0-9]{0,5}ms", str(request.system_io_latency)):
        raise ProvisionError(f"swap_system_io_latency is {request.system_io_latency!r}. Give milliseconds, as in 50ms.")
    return request


def worker_config(variables: Variables) -> str | None:
    """Return the text of the worker's config file, or None if the worker is to be removed."""
    if variables.choice("nfd_worker_state", _STATES) == "absent":
        return None
    config, rules = variables.get("nfd_worker_config"), variables.get("nfd_worker_rules")
    options.parse(config, "nfd_worker_config")
    with within("nfd_worker_rules"):
        custom.checked(rules)
    config = dict(config or {})
    if "rules" in config:
        raise ProvisionError("nfd_worker_config has the key rules. Move them to nfd_worker_rules.")
    if "kubenode" in config:
        raise ProvisionError("nfd_worker_config has the key kubenode. Set each of its keys as nfd_worker_KEY instead.")
    for key, default in service_options.ServiceOptions()._asdict().items():
        value = variables.get(f"nfd_worker_{key}")
        # Without defaults, the file is the same whether or not the role's own are loaded.
        if value is not None and service_options.check(key, value, f"nfd_worker_{key}") != default:
            config["kubenode"] = {**config.get("kubenode", {}), key: value}
    # A round trip first, because keys of mixed types cannot be sorted.
    stored = json.loads(json.dumps({**config, "rules": rules} if rules else config, default=str))
    return json.dumps(stored, indent=2, sort_keys=True) + "\n"


def label_files(variables: Variables) -> dict[str, object]:
    files = variables.get("feature_files")
    if not isinstance(files, (dict, type(None))):
        raise ProvisionError(f"feature_files is {files!r}. Make it a mapping from each file's name to its labels.")
    timeout = variables.seconds("feature_files_wait_timeout", default=60, least=1)
    checked, warnings = [managed.check(name, entry) for name, entry in (files or {}).items()], list[str]()
    if variables.flag("feature_files_node_labels"):
        file, warnings = managed.from_node_labels(variables.get("node_labels"))
        checked.append(file)
    return {
        "files": checked,
        "warnings": warnings,
        "purge": bool(variables.flag("feature_files_purge")),
        "wait_timeout": timeout if variables.flag("feature_files_wait") else None,
    }


def _one_line(value: object) -> str:
    """JSON, because Go's YAML reads plain words such as y and 1e3 otherwise than Python's does."""
    try:
        text = json.dumps(value, sort_keys=True, ensure_ascii=False, allow_nan=False, default=str)
    except (TypeError, ValueError):
        raise ProvisionError(
            "kubelet_config_extra_args holds a key or number that JSON cannot carry. Quote it."
        ) from None
    # YAML takes these for line breaks, or forbids them.
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda match: f"\\u{ord(match[0]):04x}", text)
