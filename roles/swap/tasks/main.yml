---
- name: Provide swap
  kubenode.provision._node_change:
    parts: [swap]
