---
- name: Check the kubelet and swap settings
  kubenode.provision._node_change:
    parts: [kubelet, swap]
  check_mode: true
  diff: false
  changed_when: false
  register: __kubelet_plan
