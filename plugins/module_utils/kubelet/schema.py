"""The fields of a KubeletConfiguration and their types, as Kubernetes 1.30 to 1.37 define them in k8s.io/kubelet."""

from __future__ import annotations

import functools
from typing import Any

NEWEST = (1, 37)
# The first release with each field that 1.30 lacks.
SINCE = {
    "failCgroupV1": (1, 31),
    "crashLoopBackOff": (1, 32),
    "singleProcessOOMKill": (1, 32),
    "imagePullCredentialsVerificationPolicy": (1, 33),
    "mergeDefaultEvictionSettings": (1, 33),
    "preloadedImagesVerificationAllowlist": (1, 33),
    "userNamespaces": (1, 33),
    "memoryReservationPolicy": (1, 36),
    "tlsCurvePreferences": (1, 36),
    "defaultPodSysctls": (1, 37),
}
ANY_KEY = "*"
ITEMS = "[]"
_FIELDS = {
    "bool": """
        authentication.anonymous.enabled authentication.webhook.enabled cgroupsPerQOS cpuCFSQuota
        enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers
        enableProfilingHandler enableServer enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn
        featureGates.* kernelMemcgNotification localStorageCapacityIsolation logging.options.json.splitStream
        logging.options.text.splitStream makeIPTablesUtilChains mergeDefaultEvictionSettings protectKernelDefaults
        registerNode rotateCertificates runOnce seccompDefault serializeImagePulls serverTLSBootstrap
        singleProcessOOMKill
    """,
    "duration": """
        authentication.webhook.cacheTTL authorization.webhook.cacheAuthorizedTTL
        authorization.webhook.cacheUnauthorizedTTL containerLogMonitorInterval cpuCFSQuotaPeriod
        cpuManagerReconcilePeriod crashLoopBackOff.maxContainerRestartPeriod evictionPressureTransitionPeriod
        fileCheckFrequency httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency
        nodeStatusUpdateFrequency runtimeRequestTimeout shutdownGracePeriod shutdownGracePeriodCriticalPods
        streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod
    """,
    "int32": """
        containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod healthzPort
        imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit iptablesMasqueradeBit kubeAPIBurst
        kubeAPIQPS logging.verbosity logging.vmodule.[].verbosity maxParallelImagePulls maxPods
        nodeLeaseDurationSeconds nodeStatusMaxImages oomScoreAdj podsPerCore port readOnlyPort registryBurst
        registryPullQPS reservedMemory.[].numaNode shutdownGracePeriodByPodPriority.[].priority
        tlsCurvePreferences.[] tracing.samplingRatePerMillion
    """,
    "int64": """
        maxOpenFiles podPidsLimit shutdownGracePeriodByPodPriority.[].shutdownGracePeriodSeconds
        userNamespaces.idsPerPod
    """,
    "number": """
        memoryThrottlingFactor
    """,
    "quantity": """
        logging.flushFrequency logging.options.json.infoBufferSize logging.options.text.infoBufferSize
        reservedMemory.[].limits.*
    """,
    "text": """
        address allowedUnsafeSysctls.[] authentication.x509.clientCAFile authorization.mode cgroupDriver cgroupRoot
        clusterDNS.[] clusterDomain configMapAndSecretChangeDetectionStrategy containerLogMaxSize
        containerRuntimeEndpoint contentType cpuManagerPolicy cpuManagerPolicyOptions.* defaultPodSysctls.*
        enforceNodeAllocatable.[]
        evictionHard.* evictionMinimumReclaim.* evictionSoft.* evictionSoftGracePeriod.* hairpinMode
        healthzBindAddress imagePullCredentialsVerificationPolicy imageServiceEndpoint kubeReserved.*
        kubeReservedCgroup kubeletCgroups logging.format logging.vmodule.[].filePattern memoryManagerPolicy
        memoryReservationPolicy memorySwap.swapBehavior podCIDR podLogsDir preloadedImagesVerificationAllowlist.[]
        providerID qosReserved.* registerWithTaints.[].effect registerWithTaints.[].key
        registerWithTaints.[].timeAdded registerWithTaints.[].value reservedSystemCPUs resolvConf
        showHiddenMetricsForVersion staticPodPath staticPodURL staticPodURLHeader.*.[] systemCgroups
        systemReserved.* systemReservedCgroup tlsCertFile tlsCipherSuites.[] tlsMinVersion tlsPrivateKeyFile
        topologyManagerPolicy topologyManagerPolicyOptions.* topologyManagerScope tracing.endpoint volumePluginDir
    """,
}


@functools.lru_cache(maxsize=None)
def tree() -> dict[str, Any]:
    """Map each field to the name of its type, or to such a mapping of what is below it."""
    top: dict[str, Any] = {}
    for kind, paths in _FIELDS.items():
        for path in paths.split():
            *parents, last = path.split(".")
            functools.reduce(lambda below, name: below.setdefault(name, {}), parents, top)[last] = kind
    return top
