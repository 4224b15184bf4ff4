---
argument_specs:
  main:
    short_description: Set the labels and taints that only an administrator may set
    description:
      - Sets them on the Node from the controller, with C(kubenode_kubeconfig). With nothing to set or remove, it needs no credentials.
      - It removes what has left the inventory, and never touches what others have set.
    author: The kubenode.provision project
    examples: |
      - name: Give the node its role, and keep it for GPU pods
        ansible.builtin.import_role:
          name: kubenode.provision.node_admin
        vars:
          node_admin_labels: {node-role.kubernetes.io/worker: ""}
          node_admin_taints: ["example.com/gpu=true:NoSchedule"]
    options:
      node_admin_labels:
        description: Labels with any valid name, such as C(node-role.kubernetes.io/worker). A name gets no default prefix.
        type: dict
      node_admin_taints:
        description:
          - Taints, each as V(key=value:Effect) or V(key:Effect).
          - For V(NoExecute), the plan names the pods that it evicts, and each batch waits until those have ended.
        type: list
        elements: str
      node_admin_rule_taints:
        description: Also set the taints of the worker's rules that match the node at the time of the run.
        type: bool
        default: false
      node_admin_state:
        description: V(absent) removes all that this role has set.
        type: str
        choices: [present, absent]
        default: present
