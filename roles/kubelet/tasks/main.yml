---
- name: Configure the kubelet
  ansible.builtin.import_tasks: change.yml
  vars:
    __kubelet_parts: [kubelet]
