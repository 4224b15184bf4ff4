---
# What the mode nodefeature needs in the cluster, besides NFD's CRDs and master.
# If the master runs in another namespace than node-feature-discovery, change it in the first two objects.
apiVersion: v1
kind: List
items:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata:
      name: kubenode-nfd-worker
      namespace: node-feature-discovery
    rules:
      - apiGroups: [nfd.k8s-sigs.io]
        resources: [nodefeatures]
        verbs: [get, watch, create, update, delete]

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata:
      name: kubenode-nfd-worker
      namespace: node-feature-discovery
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubenode-nfd-worker}
    subjects:
      - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}

  # RBAC cannot say "its own object" for a group, and the master finds the Node by a label, not by the object's name.
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata:
      name: kubenode-own-nodefeature
    spec:
      failurePolicy: Fail
      matchConstraints:
        resourceRules:
          - apiGroups: [nfd.k8s-sigs.io]
            apiVersions: ["*"]
            resources: [nodefeatures]
            operations: [CREATE, UPDATE, DELETE]
      matchConditions:
        - name: from-a-node
          expression: "'system:nodes' in request.userInfo.groups"
      validations:
        - message: A node may write only the NodeFeature that has its name, as the name and in the node-name label.
          reason: Forbidden
          expression: >-
            [object, oldObject].all(it, it == null || (
              'system:node:' + it.metadata.name == request.userInfo.username &&
              has(it.metadata.labels) &&
              'nfd.node.kubernetes.io/node-name' in it.metadata.labels &&
              it.metadata.labels['nfd.node.kubernetes.io/node-name'] == it.metadata.name))

  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata:
      name: kubenode-own-nodefeature
    spec:
      policyName: kubenode-own-nodefeature
      validationActions: [Deny]
