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
          - Keys of stock NFD's C(nfd-worker.conf).
          - Below C(core), the worker honours C(sleepInterval), C(featureSources), C(labelSources), C(labelWhiteList)
            and C(noPublish). Any other key is refused.
        type: dict
        default: {}
      nfd_worker_state:
        description: V(absent) removes the worker and the labels that it published. Label files stay.
        type: str
        choices: [present, absent]
        default: present
