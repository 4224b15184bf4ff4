---
# Where the resources of widespread operators take scheduling keys.

# Layouts that differ from a pod's spec. Without a nodeSelector, the block's becomes a required node affinity.
layouts:
  cnpg:
    nodeSelector: nodeSelector
    tolerations: tolerations
    nodeAffinity: nodeAffinity
    podAffinity: additionalPodAffinity
    podAntiAffinity: additionalPodAntiAffinity
  strimzi:
    tolerations: tolerations
    nodeAffinity: affinity.nodeAffinity
    podAffinity: affinity.podAffinity
    podAntiAffinity: affinity.podAntiAffinity
  rook: {tolerations: tolerations, nodeAffinity: nodeAffinity, podAffinity: podAffinity, podAntiAffinity: podAntiAffinity}
  tolerations: {tolerations: tolerations}
  nvidia: {nodeSelector: nodeSelector, tolerations: tolerations, nodeAffinity: nodeAffinity}

# For each group and kind, a list of sites:
#   path        where the keys go; * is each item
#   layout      one of the above; by default a pod's
#   if          a path that must be in the object and not be false, because creating it would turn a component on
#   unless      a path and a value with which the site makes no pods
#   everywhere  true, false, or a path that is true when the pods run on every node; by default the object's mode tells
#   inherits    the site whose keys this one replaces, or what the operator gives while a key is unset
#   needs       what the schema requires beside the keys
#   warning     what the user must know when the site gets a key
kinds:
  monitoring.coreos.com:
    Prometheus: &in_spec [{path: spec}]
    PrometheusAgent: *in_spec
    Alertmanager: *in_spec
    ThanosRuler: *in_spec
  operator.victoriametrics.com:
    VMAgent: *in_spec
    VMAlert: *in_spec
    VMAlertmanager: *in_spec
    VMAnomaly: *in_spec
    VMAuth: *in_spec
    VMSingle: *in_spec
    VLogs: *in_spec
    VLSingle: *in_spec
    VTSingle: *in_spec
    VLAgent: [{path: spec, everywhere: spec.k8sCollector.enabled}]
    VMCluster:
      - {path: spec.vminsert, if: spec.vminsert}
      - {path: spec.vmselect, if: spec.vmselect}
      - {path: spec.vmstorage, if: spec.vmstorage}
      - &balancer {path: spec.requestsLoadBalancer.spec, if: spec.requestsLoadBalancer.enabled}
    VLCluster:
      - {path: spec.vlinsert, if: spec.vlinsert}
      - {path: spec.vlselect, if: spec.vlselect}
      - {path: spec.vlstorage, if: spec.vlstorage}
      - *balancer
    VTCluster:
      - {path: spec.insert, if: spec.insert}
      - {path: spec.select, if: spec.select}
      - {path: spec.storage, if: spec.storage}
      - *balancer
  opentelemetry.io:
    OpenTelemetryCollector:
      - {path: spec, unless: [spec.mode, sidecar]}
      - {path: spec.targetAllocator, if: spec.targetAllocator.enabled, everywhere: false}
    TargetAllocator: *in_spec
    OpAMPBridge: *in_spec
    Instrumentation: []
  serving.knative.dev:
    Service: &knative
      - path: spec.template.spec
        warning: >-
          Knative rejects nodeSelector, tolerations and affinity unless the ConfigMap config-features enables
          kubernetes.podspec-nodeselector, kubernetes.podspec-tolerations and kubernetes.podspec-affinity.
    Configuration: *knative
  operator.knative.dev:
    KnativeServing: &knative_operator
      - path: spec.workloads.*
        warning: Only the deployments that spec.workloads names are placed. List each one there, with just its name.
    KnativeEventing: *knative_operator
  postgresql.cnpg.io:
    Cluster: [{path: spec.affinity, layout: cnpg}]
    Pooler: [{path: spec.template.spec, needs: {containers: []}}]
    ImageCatalog: []
    ClusterImageCatalog: []
  kafka.strimzi.io:
    Kafka:
      - {path: spec.kafka.template.pod, layout: strimzi}
      - {path: spec.zookeeper.template.pod, layout: strimzi, if: spec.zookeeper}
      - {path: spec.entityOperator.template.pod, layout: strimzi, if: spec.entityOperator}
      - {path: spec.cruiseControl.template.pod, layout: strimzi, if: spec.cruiseControl}
      - {path: spec.kafkaExporter.template.pod, layout: strimzi, if: spec.kafkaExporter}
    KafkaNodePool: [{path: spec.template.pod, layout: strimzi, if: spec.template.pod}]
    KafkaConnect:
      - {path: spec.template.pod, layout: strimzi}
      - {path: spec.template.buildPod, layout: strimzi, if: spec.build}
    KafkaBridge: &strimzi [{path: spec.template.pod, layout: strimzi}]
    KafkaMirrorMaker: *strimzi
    KafkaMirrorMaker2: *strimzi
    KafkaTopic: []
  ceph.rook.io:
    CephCluster:
      # "all" reaches the OSDs, which run where the disks are.
      - {path: spec.placement.all, layout: rook, everywhere: true}
      - {path: spec.placement.mon, layout: rook, inherits: spec.placement.all}
      - {path: spec.placement.mgr, layout: rook, inherits: spec.placement.all}
      - {path: spec.storage.storageClassDeviceSets.*.placement, layout: rook, everywhere: true}
    CephFilesystem: [{path: spec.metadataServer.placement, layout: rook}]
    CephObjectStore: [{path: spec.gateway.placement, layout: rook}]
    CephNFS: [{path: spec.server.placement, layout: rook}]
    CephRBDMirror: &rook [{path: spec.placement, layout: rook}]
    CephFilesystemMirror: *rook
    CephCOSIDriver: *rook
    CephNVMeOFGateway: *rook
  nvidia.com:
    ClusterPolicy: &nvidia
      - path: spec.daemonsets
        layout: tolerations
        everywhere: true
        inherits: {tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]}
    GPUCluster: *nvidia
    NVIDIADriver: [{path: spec, layout: nvidia, everywhere: true}]

# A kind that takes its pod template from another while it has none of its own.
inherits_from:
  KafkaNodePool: Kafka

# Patterns of group/Kind. What looks like a pod in these is a rule about pods, or a record of one.
never_pods:
  - "*kyverno.io/*"
  - "*.gatekeeper.sh/*"
  - apiextensions.k8s.io/*
  - apps/ControllerRevision
  - kueue.x-k8s.io/*
  - serving.knative.dev/Revision

# Groups whose other kinds make no pods, unless an object shows otherwise.
quiet_groups:
  - "*cert-manager.io"
  - "*.knative.dev"
  - "*cilium.io"
  - "*external-secrets.io"
  - "*projectcalico.org"
  - "*.toolkit.fluxcd.io"
  - "*.x-k8s.io"
  - ceph.rook.io
  - kafka.strimzi.io
  - keda.sh
  - metallb.io
  - monitoring.coreos.com
  - networking.istio.io
  - objectbucket.io
  - postgresql.cnpg.io
  - security.istio.io
  - traefik.*

# Likewise for the last word of a kind, in any group.
quiet_kinds: [Account, Authentication, Binding, Certificate, Claim, Class, Config, Configuration, Constraints, Dashboard,
              Datasource, Definition, Entry, Filter, Folder, Grant, Issuer, Middleware, Monitor, Policy, Probe, Profile,
              Project, Quota, Role, Route, Rule, Scrape, Secret, Topic, User]
