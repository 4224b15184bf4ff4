---
# What nfd_worker_cluster_rules needs in the cluster. The CRD is applied only if the cluster has none.
# It takes any spec: each worker checks the rules itself.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: nodefeaturerules.nfd.k8s-sigs.io
    spec:
      group: nfd.k8s-sigs.io
      names: {kind: NodeFeatureRule, plural: nodefeaturerules, shortNames: [nfr]}
      scope: Cluster
      versions:
        - name: v1alpha1
          served: true
          storage: true
          schema:
            openAPIV3Schema:
              type: object
              properties:
                spec: {type: object, x-kubernetes-preserve-unknown-fields: true}

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: kubenode-read-rules
    rules:
      - apiGroups: [nfd.k8s-sigs.io]
        resources: [nodefeaturerules]
        verbs: [list, watch]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata:
      name: kubenode-read-rules
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubenode-read-rules}
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
