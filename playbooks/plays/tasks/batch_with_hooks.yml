---
- name: Look at the cluster
  ansible.builtin.import_tasks: visit.yml

- name: Change the node
  ansible.builtin.import_tasks: change.yml
