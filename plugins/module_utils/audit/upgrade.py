"""What would stop a node's kubelet on a later release of Kubernetes."""

from __future__ import annotations

import re
from typing import Iterator

from ..host import proc
from ..host.errors import ProvisionError
from ..kubelet import schema, version
from ..kubelet.setup import Setup
from ..resources.node import Node
from .findings import Finding

# Up to 1.34, both tables come from comparing the kubelet programs of the releases. After that, they come from the
# release notes, of which that of 1.37 was a draft.
_REMOVED_FLAGS = {
    (1, 31): "keep-terminated-pod-volumes",
    (1, 34): "cloud-config register-schedulable",
    (1, 35): "pod-infra-container-image",
    # These are cAdvisor's: kubernetes/kubernetes#139870.
    (1, 37): """
        application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace enable-load-reader
        event-storage-age-limit event-storage-event-limit global-housekeeping-interval log-cadvisor-usage
        machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host storage-driver-password
        storage-driver-secure storage-driver-table storage-driver-user
    """,
}
_REMOVED_GATES = {
    (1, 31): """
        APIPriorityAndFairness CSIMigrationRBD CSINodeExpandSecret ConsistentHTTPGetHandlers
        CustomResourceValidationExpressions DefaultHostNetworkHostPortsInPodTemplates InTreePluginAWSUnregister
        InTreePluginAzureDiskUnregister InTreePluginAzureFileUnregister InTreePluginGCEUnregister
        InTreePluginOpenStackUnregister InTreePluginRBDUnregister InTreePluginvSphereUnregister JobReadyPods
        ServiceNodePortStaticSubrange
    """,
    (1, 32): """
        CloudDualStackNodeIPs DRAControlPlaneController HPAContainerMetrics KMSv2 KMSv2KDF
        LegacyServiceAccountTokenCleanUp MinDomainsInPodTopologySpread NewVolumeManagerReconstruction
        NodeOutOfServiceVolumeDetach PodHostIPs ServerSideApply ServerSideFieldValidation StableLoadBalancerNodeSet
        ZeroLimitedNominalConcurrencyShares
    """,
    (1, 33): """
        APIListChunking AdmissionWebhookMatchConditions AggregatedDiscoveryEndpoint AppArmorFields DisableCloudProviders
        DisableKubeletCloudCredentialProviders EfficientWatchResumption JobPodFailurePolicy
        KubeProxyDrainingTerminatingNodes PDBUnhealthyPodEvictionPolicy PersistentVolumeLastPhaseTransitionTime
        VolumeCapacityPriority
    """,
    (1, 34): "DevicePluginCDIDevices ElasticIndexedJob PodDisruptionConditions StatefulSetStartOrdinal",
    (1, 35): """
        ComponentSLIs SizeMemoryBackedVolumes StrictCostEnforcementForVAP StrictCostEnforcementForWebhooks
        UserNamespacesPodSecurityStandards
    """,
    (1, 36): """
        CSIMigrationPortworx HonorPVReclaimPolicy InTreePluginPortworxUnregister WatchFromStorageWithoutResourceVersion
    """,
    (1, 37): """
        APIServerTracing AnyVolumeDataSource BtreeWatchCache ConsistentListFromCache GangScheduling
        OrderedNamespaceDeletion PreventStaticPodAPIReferences RelaxedDNSSearchValidation
        ResilientWatchCacheInitialization RetryGenerateName SidecarContainers StreamingCollectionEncodingToJSON
        StreamingCollectionEncodingToProtobuf WorkloadAwarePreemption
    """,
}
_KUBEADMS_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
_NO_RUN_ONCE, _NO_CGROUP_V1, _NO_CONTAINERD_1 = (1, 32), (1, 35), (1, 38)


def findings(node: Node, target: tuple[int, ...]) -> Iterator[Finding]:
    kubelet = node.kubelet
    if not kubelet.is_known:
        raise ProvisionError("No kubelet that we know is installed.")
    present = version.release(kubelet.version)
    if target <= present:
        return
    coming = kubelet.at_next_start(node.root)
    gates = set(coming.config.get("featureGates") or {})
    # k3s and RKE2 choose most flags themselves, anew for each release.
    flags = set() if kubelet.layout.is_rancher else set(coming.flags)
    flags -= _removed_by_kubeadm(node)
    for release, flag in _among(flags, _REMOVED_FLAGS, target):
        files = f"the kubelet's unit or its environment file, such as `{_KUBEADMS_FLAGS}`"
        yield _stop(release, f"it has no flag `--{flag}`", f"Remove the flag from {files}.")
    for release, gate in _among(gates, _REMOVED_GATES, target):
        gates.remove(gate)
        yield _stop(release, f"it has no feature gate `{gate}`", "Remove the gate from `featureGates`.")
    if coming.config.get("runOnce") and target >= _NO_RUN_ONCE:
        yield _stop(_NO_RUN_ONCE, "it refuses the field `runOnce`", "Remove the field.")
    if target >= _NO_CGROUP_V1 and not proc.has_cgroup_v2(node.root) and coming.config.get("failCgroupV1") is not False:
        fix = "Put `systemd.unified_cgroup_hierarchy=1` in `node_boot_kernel_args`."
        yield _stop(_NO_CGROUP_V1, "the node has cgroup v1", fix)
    yield from _gates_on_their_way_out(node, coming, gates)
    yield from _old_containerd(node, target)
    if target > schema.NEWEST:
        problem = f"This release of the collection knows what Kubernetes has removed up to {_name(schema.NEWEST)}."
        yield Finding("upgrade", problem, "Read the release notes, or upgrade the collection.", "advice")


def _removed_by_kubeadm(node: Node) -> set[str]:
    """Return the flags that `kubeadm upgrade` takes out of its own file: kubernetes/kubernetes#133778.

    That does not help if the kubelet also gets the flag from elsewhere, or does not read that file.
    """
    flag = "pod-infra-container-image"
    without_its_file = node.kubelet.at_next_start(node.root.after({_KUBEADMS_FLAGS: ""}))
    return {flag}.difference(without_its_file.flags)


def _among(
    names: set[str], table: dict[tuple[int, int], str], target: tuple[int, ...]
) -> list[tuple[tuple[int, int], str]]:
    return [
        (release, name) for release in table if release <= target for name in table[release].split() if name in names
    ]


def _stop(release: tuple[int, ...], why: str, fix: str) -> Finding:
    return Finding("upgrade", f"A kubelet from {_name(release)} on would not start: {why}.", fix, "critical")


def _gates_on_their_way_out(node: Node, coming: Setup, gates: set[str]) -> Iterator[Finding]:
    """Yield a finding for each of these feature gates that is final or deprecated.

    The kubelet's help lists only the gates that are still in alpha or beta.
    """
    layout = node.kubelet.layout
    if gates and not layout.is_rancher:
        listed = re.findall(r"(\w+)=true\|false", node.run(node.root.path(layout.command(coming.root)[0]), "--help"))
        for gate in sorted(gates.difference(listed)):
            problem = (
                f"The feature gate `{gate}` is final or deprecated. A kubelet that no longer has it does not start."
            )
            yield Finding("upgrade", problem, "Remove the gate from `featureGates`.")


def _old_containerd(node: Node, target: tuple[int, ...]) -> Iterator[Finding]:
    runtime = node.runtime
    if runtime and runtime.is_containerd and not node.kubelet.layout.is_rancher and target >= _NO_CONTAINERD_1:
        found = re.search(r"\sv?(1\.\d+\.\d+)", node.run(runtime.program, "--version"))
        if found:
            problem = (
                f"The node has containerd {found[1]}, and Kubernetes plans to drop 1.x in {_name(_NO_CONTAINERD_1)}."
            )
            yield Finding("upgrade", problem, "Upgrade to containerd 2 first.")


def _name(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))
