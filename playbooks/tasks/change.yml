---
- name: Change the kubelet and swap
  ansible.builtin.import_role:
    name: kubenode.provision.kubelet
  vars:
    __kubelet_parts: [kubelet, swap]
  when: __kubelet_plan.needed

- name: Change the worker
  ansible.builtin.import_role:
    name: kubenode.provision.nfd_worker
  when: __nfd_worker_plan.needed
