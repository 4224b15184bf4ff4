---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: image_pulls

- name: Set containerd's pulls, unless your hooks must run
  kubenode.provision._change:
    step: begin
    role: image_pulls
  register: __image_pulls_begun

- name: Set containerd's pulls between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __image_pulls_begun }}"
  when: __image_pulls_begun.hooks is defined
