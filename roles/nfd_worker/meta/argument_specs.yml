---
argument_specs:
  main:
    short_description: Install a Node Feature Discovery worker that watches features.d
    description:
      - Runs C(kubenode-nfd-worker) as a sandboxed systemd service, which labels the Node with the kubelet's credentials.
    author: The kubenode.provision project
    options:
      nfd_worker_publish:
        description: V(node) puts the labels on the Node. With V(none) the worker never calls the API server.
        type: str
        choices: [node, none]
        default: node
      nfd_worker_config:
        description:
          - Stock NFD's C(nfd-worker.conf), with its sections C(core) and C(sources). An unknown key is refused.
        type: dict
        default: {}
      nfd_worker_rules:
        description:
          - NFD rules and whole NodeFeatureRule manifests, as a list, or as YAML text from C(lookup('file')).
          - Put C(!unsafe) before a template that you write in the inventory, so that Ansible does not take it for Jinja.
          - Taints, annotations and extended resources are refused.
        type: raw
        default: []
      nfd_worker_state:
        description: V(absent) removes the worker and the labels that it published. Label files stay.
        type: str
        choices: [present, absent]
        default: present
