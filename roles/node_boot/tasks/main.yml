---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: node_boot

- name: Set the arguments, unless your hooks must run
  kubenode.provision._change:
    step: begin
    role: node_boot
  register: __node_boot_begun

- name: Set the arguments between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __node_boot_begun }}"
  when: __node_boot_begun.hooks is defined
