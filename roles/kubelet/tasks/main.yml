---
# The site playbook adds swap to the parts, so that both share one transaction and one restart.
- name: Configure the kubelet
  kubenode.provision._node_change:
    parts: "{{ __kubelet_parts | default(['kubelet']) }}"
