---
argument_specs:
  main:
    short_description: Deploy nfd-master, its garbage collector and the nodes' access to it
    description:
      - Applies what the worker's mode C(nodefeature) needs. It talks to the API server from the controller.
      - With C(nfd_worker_cluster_rules) true, it applies no master, but only the CRD of NodeFeatureRule and the nodes' read access.
      - It warns about a workload that no node could take.
    author: The kubenode.provision project
    examples: |
      - name: Run the master on the infra pool
        ansible.builtin.import_role:
          name: kubenode.provision.nfd_cluster
        vars:
          kubenode_scheduling:
            nodeSelector: {example.com/pool: infra}
    options:
      kubenode_kubeconfig:
        description: An administrator's kubeconfig on the controller. By default, C($KUBECONFIG) or C(~/.kube/config).
        type: str
      kubenode_scheduling:
        description: C(nodeSelector), C(tolerations) and C(affinity) for every pod, as in P(kubenode.provision.apply_scheduling#filter).
        type: dict
      nfd_cluster_scheduling_overrides:
        description: The same for C(nfd-master), C(nfd-gc) or C(nfd-prune) alone.
        type: dict
      nfd_cluster_namespace:
        description: By default C(nfd_worker_namespace), or else V(node-feature-discovery).
        type: str
      nfd_cluster_crds:
        description: The path on the controller, or the URL, of NFD's C(nfd-api-crds.yaml). A master needs them.
        type: str
      nfd_cluster_registry:
        description: The registry that the cluster pulls from.
        type: str
        default: registry.k8s.io
      nfd_cluster_image:
        description: The image in it, with a tag or a digest.
        type: str
        default: nfd/node-feature-discovery:v0.19.0
      nfd_cluster_image_pull_secrets:
        description: Names of Secrets in the namespace.
        type: list
        elements: str
      nfd_cluster_master_config:
        description: Stock NFD's C(nfd-master.conf), such as C(enableTaints) and C(denyLabelNs).
        type: dict
      nfd_cluster_prune:
        description: On removal, run a job that takes the master's labels off every Node.
        type: bool
        default: true
      nfd_cluster_timeout:
        description: How many seconds to wait for pods to end, and for that job.
        type: int
        default: 300
      nfd_cluster_state:
        description: V(absent) removes all but the namespace and the CRDs, which hold what others made.
        type: str
        choices: [present, absent]
        default: present
