---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: kubelet

- name: Configure the kubelet, unless your hooks must run
  kubenode.provision._change:
    step: begin
    role: kubelet
  register: __kubelet_begun

- name: Configure the kubelet between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __kubelet_begun }}"
  when: __kubelet_begun.hooks is defined
