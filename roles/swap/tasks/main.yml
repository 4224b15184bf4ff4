---
- name: Provide swap
  ansible.builtin.import_tasks: ../../kubelet/tasks/change.yml
  vars:
    __kubelet_parts: [swap]
