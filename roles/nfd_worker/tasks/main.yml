---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: nfd_worker

- name: Set up or remove the worker, unless your hooks must run
  kubenode.provision._change:
    step: begin
    role: nfd_worker
  register: __nfd_worker_begun

- name: Set up or remove the worker between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __nfd_worker_begun }}"
  when: __nfd_worker_begun.hooks is defined
