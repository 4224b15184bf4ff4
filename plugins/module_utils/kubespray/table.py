"""What each of Kubespray's variables means for the kubelet. `make defaults` writes the manual's page from this.

`make kubespray` compares each row of APPLIED with what Kubespray's own tasks give.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

SWITCH = "kubenode_kubespray_variables"
"""With this false, none of the variables here is read."""
SYSCTLS = "additional_sysctl"
SYSCTL_FILE = "/etc/sysctl.d/99-sysctl.conf"
"""The default of `sysctl_file_path`."""
TRACING = {"endpoint": "[::]:4317", "samplingRatePerMillion": 100}


class Form(enum.Enum):
    """How a variable's value becomes that of its field. The manual shows these words."""

    AS_IT_IS = ""
    ALSO_FOR_REPORTS = "On Kubespray, `nodeStatusReportFrequency` follows unless it is set."
    ONLY_IF_TRUE = "Kubespray writes it only if true."
    AUTHORIZATION = "`true` is `Webhook`, and `false` is `AlwaysAllow`."
    COMMAS = "Text with commas, such as `pods,kube-reserved`."
    GATES = "A list such as `[MemoryQoS=true]`."
    TRACING = "`true` turns it on."


class Applied(NamedTuple):
    """A variable that we apply. Rows apply in their order."""

    name: str
    field: str
    form: Form = Form.AS_IT_IS
    is_late: bool = False
    """Kubespray writes the field after `kubelet_config_extra_args`, so that it wins. Otherwise it loses."""
    has_default: bool = False
    """Kubespray writes a late field even if the inventory lacks the variable."""
    only_with: str = ""
    unless: str = ""
    since: tuple[int, ...] = ()
    ignored_on: tuple[str, ...] = ()
    """The systems on which Kubespray has a value of its own: an ID of os-release, with or without its major version."""
    is_ignored_with_cgroupfs: bool = False
    """Kubespray takes another variable in its place if the kubelet's cgroup driver is cgroupfs."""

    @property
    def is_for_every_layout(self) -> bool:
        return self.name.startswith("kubelet_")

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(self.field.split("."))


_WITH_RESOLVED = ("fedora", "ubuntu 18", "ubuntu 20", "ubuntu 22", "ubuntu 24")
APPLIED = (
    Applied("kubelet_status_update_frequency", "nodeStatusUpdateFrequency", Form.ALSO_FOR_REPORTS),
    Applied("kubelet_authentication_token_webhook", "authentication.webhook.enabled"),
    Applied("kubelet_authorization_mode_webhook", "authorization.mode", Form.AUTHORIZATION),
    Applied("kubelet_fail_cgroup_v1", "failCgroupV1", since=(1, 35)),
    Applied("kubelet_enforce_node_allocatable", "enforceNodeAllocatable", Form.COMMAS),
    Applied("kubelet_logfiles_max_nr", "containerLogMaxFiles"),
    Applied("kubelet_logfiles_max_size", "containerLogMaxSize"),
    Applied("kubelet_max_pods", "maxPods"),
    Applied("kubelet_pod_pids_limit", "podPidsLimit"),
    Applied("kube_read_only_port", "readOnlyPort"),
    Applied("kubelet_healthz_port", "healthzPort"),
    Applied("kubelet_healthz_bind_address", "healthzBindAddress"),
    Applied("kubelet_kubelet_cgroups", "kubeletCgroups", is_ignored_with_cgroupfs=True),
    Applied("kubelet_protect_kernel_defaults", "protectKernelDefaults", Form.ONLY_IF_TRUE),
    Applied("kubelet_rotate_certificates", "rotateCertificates", Form.ONLY_IF_TRUE),
    Applied("kubelet_rotate_server_certificates", "serverTLSBootstrap", Form.ONLY_IF_TRUE),
    Applied("kube_cpu_reserved", "kubeReserved.cpu"),
    Applied("kube_memory_reserved", "kubeReserved.memory"),
    Applied("kube_ephemeral_storage_reserved", "kubeReserved.ephemeral-storage"),
    Applied("kube_pid_reserved", "kubeReserved.pid"),
    Applied("system_cpu_reserved", "systemReserved.cpu"),
    Applied("system_memory_reserved", "systemReserved.memory"),
    Applied("system_ephemeral_storage_reserved", "systemReserved.ephemeral-storage"),
    Applied("system_pid_reserved", "systemReserved.pid"),
    Applied("eviction_hard", "evictionHard"),
    Applied("kube_resolv_conf", "resolvConf", ignored_on=_WITH_RESOLVED),
    Applied("kube_feature_gates", "featureGates", Form.GATES, is_late=True, unless="kubelet_feature_gates"),
    Applied("kubelet_feature_gates", "featureGates", Form.GATES, is_late=True),
    Applied("tls_min_version", "tlsMinVersion", is_late=True),
    Applied("tls_cipher_suites", "tlsCipherSuites", is_late=True),
    Applied("kubelet_event_record_qps", "eventRecordQPS", is_late=True, has_default=True),
    Applied("kubelet_shutdown_grace_period", "shutdownGracePeriod", is_late=True, has_default=True),
    Applied(
        "kubelet_shutdown_grace_period_critical_pods", "shutdownGracePeriodCriticalPods", is_late=True, has_default=True
    ),
    Applied("kubelet_streaming_connection_idle_timeout", "streamingConnectionIdleTimeout", is_late=True),
    Applied("kubelet_image_gc_high_threshold", "imageGCHighThresholdPercent", is_late=True),
    Applied("kubelet_image_gc_low_threshold", "imageGCLowThresholdPercent", is_late=True),
    Applied("kubelet_make_iptables_util_chains", "makeIPTablesUtilChains", is_late=True),
    Applied("kubelet_seccomp_default", "seccompDefault", is_late=True),
    Applied("kubelet_cpu_manager_policy", "cpuManagerPolicy", is_late=True),
    Applied("kubelet_cpu_manager_policy_options", "cpuManagerPolicyOptions", is_late=True),
    Applied("kubelet_topology_manager_policy", "topologyManagerPolicy", is_late=True),
    Applied("kubelet_topology_manager_scope", "topologyManagerScope", is_late=True),
    Applied("kubelet_tracing", "tracing", Form.TRACING, is_late=True),
    Applied("kubelet_tracing_endpoint", "tracing.endpoint", is_late=True, only_with="kubelet_tracing"),
    Applied(
        "kubelet_tracing_sampling_rate_per_million",
        "tracing.samplingRatePerMillion",
        is_late=True,
        only_with="kubelet_tracing",
    ),
)


class Shows(enum.Enum):
    """How a node shows that it has a variable's value."""

    AS_FIELD = enum.auto()
    IN_FIELD = enum.auto()
    BY_HAVING_FIELD = enum.auto()
    AS_FLAG = enum.auto()
    IN_FLAG = enum.auto()
    AS_FLAGS = enum.auto()
    IN_UNIT = enum.auto()
    BY_HAVING_IN_UNIT = enum.auto()
    AS_TAINTS = enum.auto()
    AS_LABELS = enum.auto()


class Left(NamedTuple):
    """A variable that we do not apply. A plan names it if the node lacks its value."""

    name: str
    shows: Shows
    place: str
    """The field, flag or key of the unit."""
    advice: str
    only_with: tuple[str, object] | None = None
    """Another variable, and the value that it has or defaults to while this one counts."""
    unless: str = ""
    """The variable that takes this one's place if it is set."""
    with_cgroupfs: bool | None = None
    """Whether it counts only with the cgroup driver cgroupfs, or only without it."""
    may_be_empty: bool = False
    """An empty text is a value of its own, and turns the field off."""


_IDENTITY = "It names the node or its address, so remove the node from the cluster and add it again with Kubespray."
_CLUSTER = "The cluster has to change with it, so run Kubespray's cluster.yml."
_INSTALLATION = "It changes how the kubelet is installed, so run Kubespray's cluster.yml."
_FLAG = "It is a flag of the kubelet, so run Kubespray's cluster.yml."
LEFT_TO_KUBESPRAY = (
    Left("kube_override_hostname", Shows.AS_FLAG, "hostname-override", _IDENTITY),
    Left("ip", Shows.IN_FLAG, "node-ip", _IDENTITY, ("ipv4_stack", True)),
    Left("kubelet_address", Shows.AS_FLAG, "node-ip", _IDENTITY),
    Left(
        "kubelet_bind_address", Shows.AS_FIELD, "address", "It is the node's address, so run Kubespray's cluster.yml."
    ),
    Left("dns_domain", Shows.AS_FIELD, "clusterDomain", _CLUSTER),
    Left("nodelocaldns_ip", Shows.IN_FIELD, "clusterDNS", _CLUSTER, ("enable_nodelocaldns", True)),
    Left("skydns_server", Shows.IN_FIELD, "clusterDNS", _CLUSTER, ("enable_nodelocaldns", False)),
    Left("manual_dns_server", Shows.IN_FIELD, "clusterDNS", _CLUSTER, ("enable_nodelocaldns", False)),
    Left("cloud_provider", Shows.AS_FLAG, "cloud-provider", _CLUSTER),
    Left("cri_socket", Shows.AS_FIELD, "containerRuntimeEndpoint", _INSTALLATION),
    Left("kubelet_cgroup_driver", Shows.AS_FIELD, "cgroupDriver", _INSTALLATION),
    Left("kube_manifest_dir", Shows.AS_FIELD, "staticPodPath", _INSTALLATION, unless="kubelet_static_pod_path"),
    Left(
        "kubelet_static_pod_path",
        Shows.AS_FIELD,
        "staticPodPath",
        "Set staticPodPath in kubelet_config_extra_args, or run cluster.yml of Kubespray 2.29 or 2.30.",
        may_be_empty=True,
    ),
    Left("kubelet_kubelet_cgroups_cgroupfs", Shows.AS_FIELD, "kubeletCgroups", _INSTALLATION, with_cgroupfs=True),
    Left("kube_cert_dir", Shows.IN_FIELD, "authentication.x509.clientCAFile", _INSTALLATION),
    Left("kube_reserved", Shows.BY_HAVING_FIELD, "kubeReservedCgroup", _INSTALLATION),
    Left("system_reserved", Shows.BY_HAVING_FIELD, "systemReservedCgroup", _INSTALLATION),
    Left("kubelet_systemd_hardening", Shows.BY_HAVING_IN_UNIT, "IPAddressDeny", _INSTALLATION),
    Left("kubelet_systemd_wants_dependencies", Shows.IN_UNIT, "Wants", _INSTALLATION),
    Left("kube_log_level", Shows.AS_FLAG, "v", _FLAG),
    Left("kubelet_runtime_cgroups", Shows.AS_FLAG, "runtime-cgroups", _FLAG, with_cgroupfs=False),
    Left("kubelet_runtime_cgroups_cgroupfs", Shows.AS_FLAG, "runtime-cgroups", _FLAG, with_cgroupfs=True),
    Left("kubelet_flexvolumes_plugins_dir", Shows.AS_FLAG, "volume-plugin-dir", _FLAG),
    Left("kubelet_custom_flags", Shows.AS_FLAGS, "", f"{_FLAG} Or set its field in kubelet_config_extra_args."),
    Left("node_taints", Shows.AS_TAINTS, "", 'Set node_admin_taints to "{{ node_taints }}", or run Kubespray.'),
    Left("node_labels", Shows.AS_LABELS, "", "Set feature_files_node_labels or node_admin_labels, or run Kubespray."),
)
