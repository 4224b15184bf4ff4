---
# Configs of the kinds that clusters run, with amounts that fit a lab node. `prepare` gives the node what such a machine has.
like EKS:
  sample: true
  prepare: >-
    mkdir -p /etc/sysctl.d;
    printf 'vm.overcommit_memory=1\nkernel.panic=10\nkernel.panic_on_oops=1\n' > /etc/sysctl.d/50-kubelet.conf
  set:
    address: 0.0.0.0
    authentication: {webhook: {cacheTTL: 2m0s, enabled: true}}
    authorization: {mode: Webhook, webhook: {cacheAuthorizedTTL: 5m0s, cacheUnauthorizedTTL: 30s}}
    cgroupRoot: /
    clusterDNS: [10.100.0.10]
    clusterDomain: cluster.local
    containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
    evictionHard: {memory.available: 100Mi, nodefs.available: 10%, nodefs.inodesFree: 5%}
    featureGates: {RotateKubeletServerCertificate: true}
    hairpinMode: hairpin-veth
    kubeReserved: {cpu: 70m, ephemeral-storage: 1Gi, memory: 376Mi}
    kubeReservedCgroup: /runtime
    systemReservedCgroup: /system
    logging: {verbosity: 2}
    maxPods: 11
    protectKernelDefaults: true
    providerID: aws:///eu-west-1a/i-0123456789abcdef0
    readOnlyPort: 0
    serverTLSBootstrap: true
    tlsCipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305]
like AKS:
  prepare: mkdir -p /run/systemd/resolve; cp /etc/resolv.conf /run/systemd/resolve/
  set:
    cgroupsPerQOS: true
    clusterDNS: [10.0.0.10]
    containerLogMaxSize: 50M
    enforceNodeAllocatable: [pods]
    eventRecordQPS: 0
    evictionHard: {memory.available: 100Mi, nodefs.available: 10%, nodefs.inodesFree: 5%, pid.available: "2000"}
    imageGCHighThresholdPercent: 85
    imageGCLowThresholdPercent: 80
    kubeReserved: {cpu: 100m, memory: 650Mi, pid: "1000"}
    maxPods: 30
    nodeStatusUpdateFrequency: 10s
    podPidsLimit: -1
    resolvConf: /run/systemd/resolve/resolv.conf
    rotateCertificates: true
    streamingConnectionIdleTimeout: 4h
    volumePluginDir: /etc/kubernetes/volumeplugins
like GKE:
  needs: [several-cpus]
  set:
    clusterDNS: [169.254.20.10]
    enableDebuggingHandlers: true
    evictionHard: {memory.available: 100Mi, nodefs.available: 10%, nodefs.inodesFree: 5%, pid.available: 10%}
    kernelMemcgNotification: true
    kubeReserved: {cpu: 1060m, memory: 255Mi, ephemeral-storage: 2Gi}
    maxParallelImagePulls: 3
    serializeImagePulls: false
    readOnlyPort: 10255
like Kubespray:
  sample: true
  set:
    address: 10.0.2.15
    clusterDNS: [169.254.25.10]
    containerLogMaxFiles: 5
    containerLogMaxSize: 10Mi
    eventRecordQPS: 50
    healthzBindAddress: 127.0.0.1
    kubeReserved: {cpu: 100m, memory: 256Mi, ephemeral-storage: 500Mi, pid: "1000"}
    kubeletCgroups: /systemd/system.slice
    resolvConf: /etc/resolv.conf
    shutdownGracePeriod: 60s
    shutdownGracePeriodCriticalPods: 20s
    systemReserved: {cpu: 500m, memory: 512Mi, ephemeral-storage: 500Mi, pid: "1000"}
like Kubespray, with cgroups that its unit makes:
  prepare: >-
    mkdir -p /etc/systemd/system/kubelet.service.d;
    printf '[Service]\nExecStartPre=mkdir -p /sys/fs/cgroup/kube.slice\n' > /etc/systemd/system/kubelet.service.d/20-cgroups.conf
  set:
    enforceNodeAllocatable: [pods, kube-reserved]
    kubeReserved: {cpu: 200m, memory: 256Mi}
    kubeReservedCgroup: /kube.slice
hardened:
  set:
    authentication: {anonymous: {enabled: false}}
    enableProfilingHandler: false
    enableSystemLogHandler: false
    eventRecordQPS: 5
    podPidsLimit: 4096
    protectKernelDefaults: true
    readOnlyPort: 0
    seccompDefault: true
    streamingConnectionIdleTimeout: 5m
    tlsMinVersion: VersionTLS13
pinned CPUs and memory:
  needs: [several-cpus]
  set:
    cpuManagerPolicy: static
    cpuManagerPolicyOptions: {full-pcpus-only: "true"}
    cpuManagerReconcilePeriod: 5s
    kubeReserved: {memory: 128Mi}
    memoryManagerPolicy: Static
    reservedMemory: [{numaNode: 0, limits: {memory: 228Mi}}]
    reservedSystemCPUs: "0"
    topologyManagerPolicy: single-numa-node
    topologyManagerScope: pod
CPU enforced on the system:
  set:
    enforceNodeAllocatable: [pods, system-reserved-compressible]
    systemReserved: {cpu: 250m, memory: 100Mi}
    systemReservedCgroup: /system.slice
soft eviction:
  set:
    evictionMaxPodGracePeriod: 120
    evictionMinimumReclaim: {memory.available: 0Mi, nodefs.available: 500Mi}
    evictionPressureTransitionPeriod: 2m
    evictionSoft: {memory.available: 200Mi, nodefs.available: 15%}
    evictionSoftGracePeriod: {memory.available: 1m30s, nodefs.available: 2m}
no eviction, as on a build machine:
  set:
    evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 100%}
    imageGCHighThresholdPercent: 100
dense, with logs in JSON:
  set:
    allowedUnsafeSysctls: [net.core.somaxconn, "kernel.msg*", "net.ipv4.*"]
    imageMaximumGCAge: 168h
    kubeAPIBurst: 200
    kubeAPIQPS: 100
    logging: {format: json}
    maxPods: 500
    podLogsDir: /var/log/kubernetes/pods
    registryPullQPS: 0
    resolvConf: ""
