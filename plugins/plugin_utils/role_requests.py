"""From the roles' variables to what their modules take. None of this needs a node."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from ..module_utils.host.errors import ProvisionError
from ..module_utils.kubelet import layout, settings
from ..module_utils.labels import custom, managed, options, service_options
from ..module_utils.rules.shapes import within
from ..module_utils.swap import size
from ..module_utils.swap.request import Request
from ..module_utils.worker.service import digest
from . import archive, drop_in
from .variables import Variables

_STATES = ("present", "absent")


def kubelet(variables: Variables) -> dict[str, object]:
    fields = {}
    if variables.choice("kubelet_state", _STATES) == "present":
        fields = settings.build(
            variables.get("kubelet_max_parallel_image_pulls"),
            variables.flag("kubelet_fail_swap_on"),
            variables.get("kubelet_swap_behavior"),
            variables.get("kubelet_config_extra_args"),
        )
    return {
        "manage_kubelet": True,
        "says_unlimited": bool(fields) and variables.get("kubelet_max_parallel_image_pulls") == "unlimited",
        "drop_in": drop_in.render(fields) if fields else None,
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
