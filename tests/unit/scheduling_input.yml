---
- {apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {spec: text}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    template:
      spec:
        nodeSelector: {kubernetes.io/os: linux}
        tolerations: [{key: own, operator: Exists}]
        affinity:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions: [{key: arch, operator: In, values: [amd64]}]
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {template: {spec: {nodeSelector: null}}}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: node-exporter}, spec: {template: {spec: {}}}}
- {apiVersion: batch/v1, kind: Job, metadata: {generateName: hook-, annotations: {helm.sh/hook: post-delete}}, spec: {template: {spec: {}}}}
- apiVersion: v1
  kind: List
  items:
    - {apiVersion: batch/v1, kind: CronJob, metadata: {name: backup}, spec: {jobTemplate: {spec: {template: {spec: {}}}}}}
    - {apiVersion: v1, kind: Pod, metadata: {name: test}, spec: {}}
- null
- {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: prometheus}, spec: {}}
- {apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, metadata: {name: alertmanager}}
- {apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: canary}, spec: {template: {spec: {containers: []}}}}
- {apiVersion: example.com/v1, kind: Cache, metadata: {name: cache}, spec: {template: {spec: {size: 1}}}}
