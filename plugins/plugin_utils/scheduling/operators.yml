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
  no_selector:
    tolerations: tolerations
    nodeAffinity: affinity.nodeAffinity
    podAffinity: affinity.podAffinity
    podAntiAffinity: affinity.podAntiAffinity
  rook: {tolerations: tolerations, nodeAffinity: nodeAffinity, podAffinity: podAffinity, podAntiAffinity: podAntiAffinity}
  tolerations: {tolerations: tolerations}
  nvidia: {nodeSelector: nodeSelector, tolerations: tolerations, nodeAffinity: nodeAffinity}
  zalando: {tolerations: tolerations, nodeAffinity: nodeAffinity}
  # An affinity would replace the operator's own, which spreads the members.
  percona: {nodeSelector: nodeSelector, tolerations: tolerations}
  tigera: {nodeSelector: controlPlaneNodeSelector, tolerations: controlPlaneTolerations}

# For each group and kind, a list of sites:
#   path        where the keys go; * is each item. An entry with no path only warns.
#   layout      one of the above; by default a pod's
#   if          a path that must be in the object and not be false, because creating it would turn a component on;
#               "here" stands for the site itself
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
      - {path: spec.kafka.template.pod, layout: no_selector}
      - {path: spec.zookeeper.template.pod, layout: no_selector, if: spec.zookeeper}
      - {path: spec.entityOperator.template.pod, layout: no_selector, if: spec.entityOperator}
      - {path: spec.cruiseControl.template.pod, layout: no_selector, if: spec.cruiseControl}
      - {path: spec.kafkaExporter.template.pod, layout: no_selector, if: spec.kafkaExporter}
    KafkaNodePool: [{path: spec.template.pod, layout: no_selector, if: spec.template.pod}]
    KafkaConnect:
      - {path: spec.template.pod, layout: no_selector}
      - {path: spec.template.buildPod, layout: no_selector, if: spec.build}
    KafkaBridge: &strimzi [{path: spec.template.pod, layout: no_selector}]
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
  elasticsearch.k8s.elastic.co:
    Elasticsearch: [{path: spec.nodeSets.*.podTemplate.spec}]
  kibana.k8s.elastic.co: {Kibana: &elastic [{path: spec.podTemplate.spec}]}
  apm.k8s.elastic.co: {ApmServer: *elastic}
  autoops.k8s.elastic.co: {AutoOpsAgentPolicy: *elastic}
  enterprisesearch.k8s.elastic.co: {EnterpriseSearch: *elastic}
  logstash.k8s.elastic.co: {Logstash: *elastic}
  maps.k8s.elastic.co: {ElasticMapsServer: *elastic}
  packageregistry.k8s.elastic.co: {PackageRegistry: *elastic}
  agent.k8s.elastic.co:
    Agent: &elastic_agent
      - {path: spec.daemonSet.podTemplate.spec, if: spec.daemonSet}
      - {path: spec.deployment.podTemplate.spec, if: spec.deployment}
      - {path: spec.statefulSet.podTemplate.spec, if: spec.statefulSet}
  beat.k8s.elastic.co: {Beat: *elastic_agent}
  autoscaling.k8s.elastic.co: {ElasticsearchAutoscaler: []}
  rabbitmq.com:
    RabbitmqCluster:
      - {path: spec, layout: no_selector}
      # These replace the ones above.
      - {path: spec.override.statefulSet.spec.template.spec, layout: tolerations, everywhere: true,
         if: spec.override.statefulSet.spec.template.spec.tolerations}
      - {path: spec.override.statefulSet.spec.template.spec, if: spec.override.statefulSet.spec.template.spec.affinity}
  acid.zalan.do:
    postgresql:
      - {path: spec, layout: zalando}
      - {if: spec.enableLogicalBackup, warning: "The pods of its logical backup get the tolerations, and may run on any node."}
  pxc.percona.com:
    PerconaXtraDBCluster:
      - {path: spec.pxc, layout: percona}
      - {path: spec.haproxy, layout: percona, if: spec.haproxy}
      - {path: spec.proxysql, layout: percona, if: spec.proxysql}
      - &percona_backups {path: spec.backup.storages.*, layout: percona}
  ps.percona.com:
    PerconaServerMySQL:
      - {path: spec.mysql, layout: percona}
      - {path: spec.orchestrator, layout: percona, if: spec.orchestrator}
      - {path: spec.proxy.haproxy, layout: percona, if: spec.proxy.haproxy}
      - {path: spec.proxy.router, layout: percona, if: spec.proxy.router}
      - {path: spec.backup.pitr.binlogServer, layout: percona, if: spec.backup.pitr.binlogServer}
      - *percona_backups
  psmdb.percona.com:
    PerconaServerMongoDB:
      - {path: spec.replsets.*, layout: percona}
      - {path: spec.replsets.*.arbiter, layout: percona, if: here}
      - {path: spec.replsets.*.hidden, layout: percona, if: here}
      - {path: spec.replsets.*.nonvoting, layout: percona, if: here}
      - {path: spec.sharding.configsvrReplSet, layout: percona, if: here}
      - {path: spec.sharding.mongos, layout: percona, if: here}
  pgv2.percona.com:
    PerconaPGCluster:
      - {path: spec.instances.*, layout: no_selector}
      - {path: spec.proxy.pgBouncer, layout: no_selector, if: here}
      - {path: spec.backups.pgbackrest.jobs, layout: no_selector, if: spec.backups.pgbackrest}
      - {path: spec.backups.pgbackrest.repoHost, layout: no_selector, if: spec.backups.pgbackrest}
      - {path: spec.backups.pgbackrest.restore, layout: no_selector, if: here}
      - {path: spec.dataSource.pgbackrest, layout: no_selector, if: here}
      - {path: spec.dataSource.postgresCluster, layout: no_selector, if: here}
    PerconaPGUpgrade: [{path: spec, layout: no_selector}]
  operator.tigera.io:
    Installation:
      - path: spec
        layout: tigera
        # Typha takes these tolerations in place of its own, without which a new cluster never gets a network.
        inherits:
          tolerations:
            - {key: CriticalAddonsOnly, operator: Exists}
            - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
            - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
            - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
            - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
            - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        warning: Typha gets only the tolerations. The operator scales it with the cluster, one to a node.
    APIServer: &tigera []
    Goldmane: *tigera
    Whisker: *tigera
    ImageSet: []
  kubevirt.io:
    KubeVirt:
      - path: spec.infra.nodePlacement
        warning: With a placement of its own, KubeVirt no longer keeps its controllers on control planes.
      - {path: spec.workloads.nodePlacement, everywhere: true}
    VirtualMachine: &virtual_machine [{path: spec.template.spec}]
    VirtualMachineInstanceReplicaSet: *virtual_machine
    VirtualMachineInstance: *in_spec

# Patterns of group/Kind/name that lead to pods which are not among the manifests. One that has the text `unless` is set up.
indirect:
  helm.toolkit.fluxcd.io/HelmRelease/*:
    warning: The pods of its chart are not placed. Set the chart's values, or patch them in spec.postRenderers.
  helm.cattle.io/HelmChart/*:
    warning: The pods of its chart are not placed. Set the chart's values.
  kustomize.toolkit.fluxcd.io/Kustomization/*: &elsewhere
    warning: The pods that it deploys are not placed. Place the manifests at its source.
  argoproj.io/Application*/*: *elsewhere
  gateway.networking.k8s.io/Gateway/*:
    warning: Its controller may start proxy pods, which are not placed. See spec.infrastructure.parametersRef.
  /ConfigMap/longhorn-default-setting:
    unless: "taint-toleration:"
    warning: >-
      Longhorn starts pods of its own, which are not placed. They take only its settings taint-toleration and
      system-managed-components-node-selector.

# A kind that takes its pod template from another while it has none of its own.
inherits_from:
  kafka.strimzi.io/KafkaNodePool: Kafka
  operator.tigera.io/APIServer: Installation
  operator.tigera.io/Goldmane: Installation
  operator.tigera.io/Whisker: Installation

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
