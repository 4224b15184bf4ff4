---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: node_runtime

- name: Configure containerd, unless your hooks must run
  kubenode.provision._change:
    step: begin
    role: node_runtime
  register: __node_runtime_begun

- name: Configure containerd between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __node_runtime_begun }}"
  when: __node_runtime_begun.hooks is defined
