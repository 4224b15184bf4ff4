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
  warns: "give `Cache/it` an override"
an override gives the path:
  object: {apiVersion: example.com/v1, kind: Cache, spec: {shards: [{name: a}, {name: b}]}}
  overrides: {Cache/it: {path: spec.shards.*.placement}}
  gains: {spec.shards.0.placement: pod, spec.shards.1.placement: pod}
an empty override silences the warning:
  object: {apiVersion: example.com/v1, kind: Cache, spec: {replicas: 2}}
  overrides: {Cache/it: {}}
every node set of Elasticsearch:
  object:
    apiVersion: elasticsearch.k8s.elastic.co/v1
    kind: Elasticsearch
    spec: {nodeSets: [{name: masters, count: 3}, {name: data, podTemplate: {spec: {containers: [{name: elasticsearch}]}}}]}
  gains: {spec.nodeSets.0.podTemplate.spec: pod, spec.nodeSets.1.podTemplate.spec: pod}
Kibana:
  object: {apiVersion: kibana.k8s.elastic.co/v1, kind: Kibana, spec: {count: 1}}
  gains: {spec.podTemplate.spec: pod}
a Beat on every node:
  object: {apiVersion: beat.k8s.elastic.co/v1beta1, kind: Beat, spec: {daemonSet: {}}}
  gains: {spec.daemonSet.podTemplate.spec: tolerations}
RabbitMQ has no nodeSelector, also with the override that 0.2.0 advised:
  object: {apiVersion: rabbitmq.com/v1beta1, kind: RabbitmqCluster, spec: {replicas: 3}}
  overrides: {RabbitmqCluster/it: {path: spec}}
  gains: {spec: affinity}
Zalando's Postgres with logical backups:
  object: {apiVersion: acid.zalan.do/v1, kind: postgresql, spec: {numberOfInstances: 2, enableLogicalBackup: true}}
  gains: {spec: affinity}
  warns: logical backup
Percona's XtraDB cluster:
  object: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, spec: {pxc: {}, haproxy: {}, backup: {storages: {s3: {}}}}}
  gains: {spec.pxc: pod, spec.haproxy: pod, spec.backup.storages.s3: pod}
Percona's MongoDB gets no arbiter that it does not have:
  object: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, spec: {replsets: [{size: 3}, {arbiter: {size: 1}}]}}
  gains: {spec.replsets.0: pod, spec.replsets.1: pod, spec.replsets.1.arbiter: pod}
Percona's Postgres:
  object: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, spec: {instances: [{}], proxy: {pgBouncer: {}}}}
  gains: {spec.instances.0: affinity, spec.proxy.pgBouncer: affinity}
Calico's API server follows its Installation:
  object: {apiVersion: operator.tigera.io/v1, kind: APIServer, spec: {}}
  warns: from its Installation
KubeVirt, whose handler runs on every node:
  object: {apiVersion: kubevirt.io/v1, kind: KubeVirt, spec: {}}
  gains: {spec.infra.nodePlacement: pod, spec.workloads.nodePlacement: tolerations}
  warns: control planes
a virtual machine:
  object: {apiVersion: kubevirt.io/v1, kind: VirtualMachine, spec: {template: {spec: {domain: {}}}}}
  gains: {spec.template.spec: pod}
an unknown kind that is placed only in part:
  object:
    apiVersion: example.com/v1
    kind: Search
    spec: {pools: [{count: 3}, {podTemplate: {spec: {containers: []}}}], proxy: {replicas: 2}}
  gains: {spec.pools.1.podTemplate.spec: pod}
  warns: only in part, and not at spec.pools.0, spec.proxy.
a HelmRelease:
  object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {}}
  warns: pods of its chart
a HelmRelease that is left alone:
  object: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, spec: {}}
  overrides: {HelmRelease/it: {}}
a Gateway:
  object: {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, spec: {}}
  warns: proxy pods
