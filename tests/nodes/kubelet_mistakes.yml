---
# Plausible mistakes in kubelet_config_extra_args, by what becomes of them. `says` is a part of the message.
# `needs` is what the node must have, as tests/lab/systems.py names it.
refused:
  # The kubelet's own verdict.
  - {set: {featureGates: {EphemeralContainers: true}}, says: "unrecognized feature gate: EphemeralContainers"}
  - {set: {featureGates: {NodeSwap: false}}, says: locked to true}
  - {set: {imageGCHighThresholdPercent: 65}, says: must be less than imageGCHighThresholdPercent}
  - {set: {imageMaximumGCAge: 1m, imageMinimumGCAge: 5m}, says: greater than imageMinimumGCAge}
  - {set: {maxPods: -1}, says: must not be a negative number}
  - {set: {eventRecordQPS: -1}, says: must not be a negative number}
  - {set: {shutdownGracePeriod: 10s, shutdownGracePeriodCriticalPods: 30s}, says: shutdownGracePeriodCriticalPods}
  - {set: {hairpinMode: hairpin}, says: hairpinMode}
  - {set: {topologyManagerPolicy: single-numa}, says: topologyManagerPolicy}
  - {set: {topologyManagerScope: node}, says: topologyManagerScope}
  - {set: {containerLogMaxFiles: 1}, says: containerLogMaxFiles}
  - {set: {enforceNodeAllocatable: [pods, system-reserved]}, says: systemReservedCgroup}
  - {set: {cgroupsPerQOS: false}, says: enforceNodeAllocatable}
  - {set: {oomScoreAdj: -2000}, says: between -1000 and 1000}
  - {set: {cpuCFSQuotaPeriod: 10ms}, says: requires feature gate}
  - {set: {logging: {format: yaml}}, says: Unsupported log format}
  - {set: {memoryThrottlingFactor: 1.5}, says: memoryThrottlingFactor}
  - {set: {reservedSystemCPUs: "0", kubeReservedCgroup: /system.slice}, says: reservedSystemCPUs}
  - {set: {tlsMinVersion: TLS1.2}, says: unknown tls version}
  - {set: {tlsCipherSuites: [ECDHE-RSA-AES128-GCM-SHA256]}, says: not supported or doesn't exist}
  - {set: {tracing: {samplingRatePerMillion: 2000000}}, says: sampling rate}
  - {set: {registerWithTaints: [{key: gpu, effect: NoScheduling}]}, says: invalid taint}
  # What it would find out only later.
  - {set: {resolvConf: /run/systemd/resolve/resolv.conf}, says: no file on this node}
  - {set: {resolvConf: /run/pods.conf}, prepare: cp /etc/resolv.conf /run/pods.conf, says: gone after the next boot}
  - {set: {tlsCertFile: /etc/kubernetes/pki/ca.crt}, says: no certificate and its key}
  - {set: {authentication: {x509: {clientCAFile: /etc/kubernetes/ssl/ca.crt}}}, says: no file on this node}
  - {set: {podLogsDir: /etc/hosts/pods}, says: /etc/hosts is no folder}
  - {set: {containerRuntimeEndpoint: "unix:///var/run/crio/crio.sock"}, says: no socket on this node}
  - {set: {cgroupRoot: /kubernetes}, says: there is no cgroup}
  - set: {enforceNodeAllocatable: [pods, kube-reserved], kubeReservedCgroup: /kube.slice, kubeReserved: {cpu: 100m}}
    prepare: mkdir -p /sys/fs/cgroup/kube.slice
    says: nothing makes at boot
  - set: {enforceNodeAllocatable: [pods, system-reserved], systemReservedCgroup: /system.slice, systemReserved: {memory: 16Mi}}
    says: its services would be killed
  - {set: {allowedUnsafeSysctls: [vm.max_map_count]}, says: no pod can have for itself}
  - {set: {cpuManagerPolicy: static, kubeReserved: {memory: 300Mi}}, says: no CPU reserved}
  - {set: {cpuManagerPolicy: Static, reservedSystemCPUs: "0"}, says: Use none or static}
  - {set: {reservedSystemCPUs: 0-7}, says: has no CPU 2, needs: [several-cpus]}
  - set: {memoryManagerPolicy: Static, kubeReserved: {memory: 100Mi}, reservedMemory: [{numaNode: 0, limits: {memory: 100Mi}}]}
    says: must add up to
    needs: [numa]
  - {set: {kubeReserved: {memory: 512MB}}, says: Write it as 512Mi}
  - {set: {systemReserved: {memory: 4Gi}}, says: leave pods none}
  - {set: {evictionHard: {memory.free: 100Mi}}, says: no eviction signal}
  - {set: {evictionHard: {nodefs.available: 95%}}, says: would evict pods at once}
  - {set: {evictionSoft: {memory.available: 200Mi}}, says: no grace period}
  - {set: {address: 127.0.0.1}, says: would stop working}
  - {set: {enableDebuggingHandlers: false}, says: would stop working}
  - {set: {enableServer: false}, says: would stop working}
  - {set: {authorization: {mode: RBAC}}, says: "Use one of: Webhook"}
  - {set: {readOnlyPort: 22}, says: another program has}
  - {set: {healthzBindAddress: 192.0.2.1}, says: no address of this node}
  - {set: {clusterDNS: ["10.96.0.10:53"]}, says: with no port}
  - {set: {containerLogMaxSize: 50MB}, says: Write it as 50Mi}
  - {set: {nodeLeaseDurationSeconds: 600}, says: take the node for lost}
  # With containerd 2, the kubelet ignores this one.
  - {set: {cgroupDriver: cgroupfs}, says: containerd uses systemd, containerd: "1.7"}
  - {set: {clusterDNS: [127.0.0.53]}, says: is the pod itself}
warned of, with no restart:
  - {set: {registerWithTaints: [{key: gpu, effect: NoSchedule}]}, says: only when a node registers}
  - {set: {evictionHard: {}}, says: clears nothing}
undone:
  - {set: {podPidsLimit: 1}, says: cannot start a new pod}
  - {set: {runtimeRequestTimeout: 1ms}, says: The kubelet}
  - {set: {topologyManagerPolicy: restricted, topologyManagerPolicyOptions: {prefer-closest: "true"}}, says: prefer-closest}
kept:
  - {set: {cgroupDriver: cgroupfs}, says: cgroupDriver does nothing here}
  - {set: {evictionMaxPodGracePeriod: 60}, says: does nothing without evictionSoft}
  - {set: {kubeReserved: {memory: 512m}}, says: less than a mebibyte}
