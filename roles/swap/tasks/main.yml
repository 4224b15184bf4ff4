---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: swap

- name: Provide swap, unless your hooks must run
  kubenode.provision._change:
    step: begin
    role: swap
  register: __swap_begun

- name: Provide swap between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __swap_begun }}"
  when: __swap_begun.hooks is defined
