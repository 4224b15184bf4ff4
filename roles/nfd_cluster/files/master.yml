---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: node-feature-discovery

  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: kubenode-nfd-master, namespace: node-feature-discovery}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: kubenode-nfd-master}
    rules:
      - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, patch, update]}
      - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
      - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures, nodefeaturerules, nodefeaturegroups], verbs: [get, list, watch]}
      - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturegroups/status], verbs: [patch, update]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: kubenode-nfd-master}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubenode-nfd-master}
    subjects: [{kind: ServiceAccount, name: kubenode-nfd-master, namespace: node-feature-discovery}]

  - apiVersion: v1
    kind: ServiceAccount
    metadata: {name: kubenode-nfd-gc, namespace: node-feature-discovery}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: kubenode-nfd-gc}
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
      - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, delete]}
      - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, delete]}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: kubenode-nfd-gc}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubenode-nfd-gc}
    subjects: [{kind: ServiceAccount, name: kubenode-nfd-gc, namespace: node-feature-discovery}]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: nfd-master, namespace: node-feature-discovery}
    spec:
      replicas: 1
      # One master at a time needs no leader election. Labels stay as they are while there is none.
      strategy: {type: Recreate}
      selector:
        matchLabels: {app.kubernetes.io/name: kubenode-nfd-master}
      template:
        metadata:
          labels: {app.kubernetes.io/name: kubenode-nfd-master}
        spec:
          serviceAccountName: kubenode-nfd-master
          containers:
            - name: master
              command: [nfd-master]
              args: ["-port=8080"]
              resources:
                requests: {cpu: 100m, memory: 128Mi}
              startupProbe: {httpGet: {path: /healthz, port: 8080}, failureThreshold: 30}
              livenessProbe: {httpGet: {path: /healthz, port: 8080}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: nfd-gc, namespace: node-feature-discovery}
    spec:
      replicas: 1
      selector:
        matchLabels: {app.kubernetes.io/name: kubenode-nfd-gc}
      template:
        metadata:
          labels: {app.kubernetes.io/name: kubenode-nfd-gc}
        spec:
          serviceAccountName: kubenode-nfd-gc
          containers:
            - name: gc
              command: [nfd-gc]
              resources:
                requests: {cpu: 10m, memory: 64Mi}

  # Runs only on removal.
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: nfd-prune, namespace: node-feature-discovery}
    spec:
      backoffLimit: 2
      template:
        spec:
          serviceAccountName: kubenode-nfd-master
          restartPolicy: Never
          containers:
            - name: prune
              command: [nfd-master, "-prune"]
