"""Where Kubespray's variables for containerd show on a node. `make defaults` writes the manual's page from this.

We apply none of them. A key may be that of any release of containerd, since `tables.placed` finds the node's own.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

from ..runtime.dumped import Key
from ..runtime.handlers import SYSTEMD_CGROUP
from ..runtime.tables import CRI, RUNTIME


class ValueKind(enum.Enum):
    """What a variable holds, and so how it is compared."""

    TEXT = enum.auto()
    SWITCH = enum.auto()
    OPPOSITE_SWITCH = enum.auto()
    ONLY_IF_TRUE = enum.auto()
    DURATION = enum.auto()
    IMAGE_REPOSITORY = enum.auto()
    IMAGE_TAG = enum.auto()
    TABLE = enum.auto()
    HANDLERS = enum.auto()
    LOGINS = enum.auto()
    LIMIT_OF_THE_UNIT = enum.auto()
    OPEN_FILES_OF_CONTAINERS = enum.auto()


class Compared(NamedTuple):
    """A variable that a plan names if containerd lacks its value."""

    name: str
    key: Key
    """The setting, the table of the settings, or the key of the unit."""
    kind: ValueKind = ValueKind.TEXT
    advice: str = ""
    """It is empty if `node_runtime_config` does the job."""
    unless: tuple[str, ...] = ()
    """The variables that take this one's place if they are set."""
    is_only_before_2_1: bool = False


HANDLERS = (*CRI, "containerd", "runtimes")
_RUNC = (*HANDLERS, "runc")
_PAUSE = (*CRI, "sandbox_image")
_INSTALLATION = "It changes how containerd is installed, so run Kubespray's cluster.yml."
_LOGINS = "Put the login in image_pulls_logins. Kubespray itself writes none for containerd 2."
COMPARED = (
    Compared("containerd_registry_auth", (*CRI, "registry", "configs"), ValueKind.LOGINS, _LOGINS),
    Compared("containerd_storage_dir", ("root",), advice=_INSTALLATION),
    Compared("containerd_state_dir", ("state",), advice=_INSTALLATION),
    Compared(
        "containerd_use_systemd_cgroup",
        (*_RUNC, *SYSTEMD_CGROUP),
        ValueKind.SWITCH,
        "The kubelet has to change with it, so run Kubespray's cluster.yml.",
        unless=("containerd_runc_runtime",),
    ),
    Compared("containerd_limit_proc_num", ("LimitNPROC",), ValueKind.LIMIT_OF_THE_UNIT, _INSTALLATION),
    Compared("containerd_limit_core", ("LimitCORE",), ValueKind.LIMIT_OF_THE_UNIT, _INSTALLATION),
    Compared("containerd_limit_open_file_num", ("LimitNOFILE",), ValueKind.LIMIT_OF_THE_UNIT, _INSTALLATION),
    Compared("containerd_limit_mem_lock", ("LimitMEMLOCK",), ValueKind.LIMIT_OF_THE_UNIT, _INSTALLATION),
    Compared(
        "containerd_base_runtime_spec_rlimit_nofile",
        (*_RUNC, "base_runtime_spec"),
        ValueKind.OPEN_FILES_OF_CONTAINERS,
        _INSTALLATION,
        unless=("containerd_base_runtime_specs", "containerd_default_base_runtime_spec_patch"),
    ),
    Compared("containerd_oom_score", ("oom_score",)),
    Compared("containerd_grpc_max_recv_message_size", ("grpc", "max_recv_message_size")),
    Compared("containerd_grpc_max_send_message_size", ("grpc", "max_send_message_size")),
    Compared("containerd_debug_address", ("debug", "address")),
    Compared("containerd_debug_level", ("debug", "level")),
    Compared("containerd_debug_format", ("debug", "format")),
    Compared("containerd_debug_uid", ("debug", "uid")),
    Compared("containerd_debug_gid", ("debug", "gid")),
    Compared("containerd_metrics_address", ("metrics", "address")),
    Compared("containerd_metrics_grpc_histogram", ("metrics", "grpc_histogram"), ValueKind.SWITCH),
    Compared("containerd_max_container_log_line_size", (*CRI, "max_container_log_line_size")),
    Compared("containerd_enable_unprivileged_ports", (*CRI, "enable_unprivileged_ports"), ValueKind.SWITCH),
    Compared("containerd_enable_unprivileged_icmp", (*CRI, "enable_unprivileged_icmp"), ValueKind.SWITCH),
    Compared("containerd_enable_selinux", (*CRI, "enable_selinux"), ValueKind.SWITCH),
    Compared("containerd_disable_apparmor", (*CRI, "disable_apparmor"), ValueKind.SWITCH),
    Compared(
        "containerd_tolerate_missing_hugetlb_controller",
        (*CRI, "tolerate_missing_hugetlb_controller"),
        ValueKind.SWITCH,
    ),
    Compared("containerd_disable_hugetlb_controller", (*CRI, "disable_hugetlb_controller"), ValueKind.SWITCH),
    Compared("containerd_image_pull_progress_timeout", (*CRI, "image_pull_progress_timeout"), ValueKind.DURATION),
    Compared("containerd_snapshotter", (*CRI, "containerd", "snapshotter")),
    Compared(
        "containerd_discard_unpacked_layers",
        (*CRI, "containerd", "discard_unpacked_layers"),
        ValueKind.SWITCH,
        is_only_before_2_1=True,
    ),
    Compared("containerd_default_runtime", (*CRI, "containerd", "default_runtime_name")),
    Compared("containerd_runc_runtime", HANDLERS, ValueKind.HANDLERS),
    Compared("containerd_additional_runtimes", HANDLERS, ValueKind.HANDLERS),
    Compared("containerd_extra_runtime_args", RUNTIME, ValueKind.TABLE),
    Compared("enable_cdi", (*CRI, "enable_cdi"), ValueKind.ONLY_IF_TRUE),
    Compared("nri_enabled", ("plugins", "io.containerd.nri.v1.nri", "disable"), ValueKind.OPPOSITE_SWITCH),
    Compared("pod_infra_image_repo", _PAUSE, ValueKind.IMAGE_REPOSITORY),
    Compared("pod_infra_image_tag", _PAUSE, ValueKind.IMAGE_TAG),
    Compared("pod_infra_version", _PAUSE, ValueKind.IMAGE_TAG, unless=("pod_infra_image_tag",)),
)
