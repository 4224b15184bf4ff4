---
# For each case: the arguments, and afterwards the scheduling keys of every object in scheduling_input.yml that has any.
global:
  scheduling: &block
    nodeSelector: {pool: infra}
    tolerations: [&pool {key: pool, operator: Exists}]
  result:
    web:
      nodeSelector: {kubernetes.io/os: linux, pool: infra}
      tolerations: [&own {key: own, operator: Exists}, *pool]
      affinity: &own-affinity
        podAntiAffinity: &apart
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [&arch {key: arch, operator: In, values: [amd64]}]
    node-exporter: {tolerations: [*pool]}
    db: *block
    hook-: *block
    backup: *block
    test: *block
    prometheus: *block
    alertmanager: *block
    canary: *block

overrides:
  scheduling: *block
  overrides:
    web: {}
    db: {nodeSelector: {pool: storage}}
    "*r": {tolerations: []}
    "*-exporter": {nodeSelector: {pool: gpu}}
    node-exporter: {tolerations: [{operator: Exists}]}
    CronJob/*: {nodeSelector: null}
    Cache/cache: {tolerations: []}
  result:
    web: {nodeSelector: {kubernetes.io/os: linux}, tolerations: [*own], affinity: *own-affinity}
    db: {nodeSelector: {pool: storage}, tolerations: [*pool]}
    node-exporter: {nodeSelector: {pool: gpu}, tolerations: [{operator: Exists}]}
    backup: {tolerations: [*pool]}
    alertmanager: {nodeSelector: {pool: infra}}
    cache: {nodeSelector: {pool: infra}}
    hook-: *block
    test: *block
    prometheus: *block
    canary: *block

affinity only:
  scheduling: &either
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [&a {key: a, operator: Exists}]
            - matchFields: [&b {key: metadata.name, operator: In, values: [b]}]
  result:
    web:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [*own]
      affinity:
        podAntiAffinity: *apart
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - {matchExpressions: [*arch, *a]}
              - {matchExpressions: [*arch], matchFields: [*b]}
    db: *either
    hook-: *either
    backup: *either
    test: *either
    prometheus: *either
    alertmanager: *either
    canary: *either
