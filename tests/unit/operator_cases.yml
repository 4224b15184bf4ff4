---
# Each object, and what it gains from a block with a nodeSelector and a toleration.
#   gains    for each place, "pod" (both keys), "tolerations", or "affinity" (the selector as a node affinity)
#   warns    words of its one warning
#   overrides
a sidecar collector has no pod of its own:
  object: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector, spec: {mode: sidecar}}
a collector as a DaemonSet, whose allocator is a Deployment:
  object:
    apiVersion: opentelemetry.io/v1beta1
    kind: OpenTelemetryCollector
    spec: {mode: daemonset, targetAllocator: {enabled: true}}
  gains: {spec: tolerations, spec.targetAllocator: pod}
templates at any depth:
  object:
    apiVersion: ray.io/v1
    kind: RayCluster
    spec:
      headGroupSpec: {template: {spec: {containers: []}}}
      workerGroupSpecs: [{template: {spec: {containers: []}}}]
  gains: {spec.headGroupSpec.template.spec: pod, spec.workerGroupSpecs.0.template.spec: pod}
a DaemonSet under another name:
  object: {apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob, spec: {template: {spec: {containers: []}}}}
  gains: {spec.template.spec: tolerations}
a log store:
  object: {apiVersion: operator.victoriametrics.com/v1, kind: VLSingle, spec: {retentionPeriod: 2w}}
  gains: {spec: pod}
an agent on every node:
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAgent, spec: {daemonSetMode: true}}
  gains: {spec: tolerations}
a component that is off stays off:
  object: {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMCluster, spec: {vmstorage: {}, vmselect: {}}}
  gains: {spec.vmstorage: pod, spec.vmselect: pod}
an override keeps a known kind's layout:
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {instances: 2}}
  overrides: {Cluster/it: {affinity: {}}}
  gains: {spec.affinity: pod}
a pooler with no template:
  object: {apiVersion: postgresql.cnpg.io/v1, kind: Pooler, spec: {instances: 1}}
  gains: {spec.template.spec: pod}
Strimzi takes no nodeSelector:
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, spec: {kafka: {}, entityOperator: {}}}
  gains: {spec.kafka.template.pod: affinity, spec.entityOperator.template.pod: affinity}
a pool without its Kafka:
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaNodePool, spec: {replicas: 3}}
  warns: from its Kafka, which is not among these manifests
a topic's replicas are no pods:
  object: {apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaTopic, spec: {replicas: 3}}
the disks' daemons stay where the disks are:
  object: {apiVersion: ceph.rook.io/v1, kind: CephCluster, spec: {mon: {count: 3}}}
  gains: {spec.placement.all: tolerations, spec.placement.mon: affinity, spec.placement.mgr: affinity}
the GPU operator's DaemonSets:
  object: {apiVersion: nvidia.com/v1, kind: ClusterPolicy, spec: {driver: {enabled: true}}}
  gains: {spec.daemonsets: tolerations}
Knative depends on the cluster's flags:
  object: {apiVersion: serving.knative.dev/v1, kind: Service, spec: {template: {spec: {containers: []}}}}
  gains: {spec.template.spec: pod}
  warns: kubernetes.podspec-tolerations
a certificate makes no pods:
  object: {apiVersion: cert-manager.io/v1, kind: Certificate, spec: {secretName: it}}
a policy about pods is no pod:
  object:
    apiVersion: kyverno.io/v1
    kind: ClusterPolicy
    spec: {rules: [{validate: {pattern: {spec: {containers: []}}}}]}
an unknown kind is named with its override:
  object: {apiVersion: example.com/v1, kind: Cache, spec: {replicas: 2}}
  warns: "`Cache/it: {path: spec}`"
an override gives the path:
  object: {apiVersion: example.com/v1, kind: Cache, spec: {shards: [{name: a}, {name: b}]}}
  overrides: {Cache/it: {path: spec.shards.*.placement}}
  gains: {spec.shards.0.placement: pod, spec.shards.1.placement: pod}
an empty override silences the warning:
  object: {apiVersion: example.com/v1, kind: Cache, spec: {replicas: 2}}
  overrides: {Cache/it: {}}
