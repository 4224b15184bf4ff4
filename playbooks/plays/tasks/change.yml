---
- name: Change the node, unless your hooks must run
  kubenode.provision._rollout:
    step: change
  register: __kubenode_begun

- name: Change the node between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_turn: "{{ __kubenode_begun }}"
  when: __kubenode_begun.hooks is defined
