---
argument_specs:
  main:
    short_description: Install a Node Feature Discovery worker that watches features.d
    description:
      - Runs C(kubenode-nfd-worker) as a sandboxed systemd service, which labels the Node with the kubelet's credentials.
    author: The kubenode.provision project
    examples: |
      - name: Install the worker, and hold a driver's labels for five minutes
        ansible.builtin.import_role:
          name: kubenode.provision.nfd_worker
        vars:
          nfd_worker_removal_grace: {"driver-*": 300}
    options:
      nfd_worker_publish:
        description:
          - V(node) puts the labels on the Node. V(nodefeature) leaves that to a stock nfd-master.
          - With V(none) the worker removes what it has published, and then never calls the API server.
        type: str
        choices: [node, nodefeature, none]
        default: node
      nfd_worker_namespace:
        description: The namespace in which nfd-master runs. The mode V(nodefeature) needs it.
        type: str
      nfd_worker_removal_grace:
        description:
          - For each pattern of file names, how many seconds the labels stay once such a file has gone.
          - The longest pattern that matches decides. V(*) also covers every other label that disappears.
          - It adds to the defaults, which are 1 for V(*), 120 for V(gfd*) and 180 for V(hfd*).
        type: dict
      nfd_worker_cleanup_on_exit:
        description: Remove the labels when the service stops, which includes a shutdown. A playbook's restart does not.
        type: bool
        default: false
      nfd_worker_label_policy:
        description: A stock nfd-master's C(denyLabelNs), C(extraLabelNs) and C(labelWhiteList).
        type: dict
      nfd_worker_metrics_file:
        description: A C(.prom) file in the folder of a textfile collector. By default, C(/var/lib/kubenode/metrics.prom).
        type: str
      nfd_worker_metrics_port:
        description: A port on which to serve C(/metrics). V(0) is none.
        type: int
        default: 0
      nfd_worker_metrics_address:
        description: The address of that port. V(::) is every address.
        type: str
        default: 127.0.0.1
      nfd_worker_config:
        description:
          - Stock NFD's C(nfd-worker.conf), with its sections C(core) and C(sources). An unknown key is refused.
        type: dict
      nfd_worker_rules:
        description:
          - NFD rules and whole NodeFeatureRule manifests, as a list, or as YAML text from C(lookup('file')).
          - Put C(!unsafe) before a template that you write in the inventory, so that Ansible does not take it for Jinja.
          - They give labels, annotations and extended resources. Their taints need C(node_admin_rule_taints).
        type: raw
        default: []
      nfd_worker_cluster_rules:
        description:
          - Also follow the cluster's NodeFeatureRule objects.
          - The playbook C(kubenode.provision.nfd_cluster) then sets up their CRD and the nodes' read access.
        type: bool
        default: false
      nfd_worker_write_burst:
        description:
          - How many prompt writes to the Node all producers may cause. Almost two come back each second.
          - Past that, their changes are joined. V(0) is no limit.
        type: int
        default: 60
      nfd_worker_state:
        description: V(absent) removes the worker and the labels that it published. Label files stay.
        type: str
        choices: [present, absent]
        default: present
