---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: node_tuning

- name: Tune the node, unless your hooks must run
  kubenode.provision._change:
    step: begin
    role: node_tuning
  register: __node_tuning_begun

- name: Tune the node between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __node_tuning_begun }}"
  when: __node_tuning_begun.hooks is defined
