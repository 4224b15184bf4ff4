---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Roll their last change back
  ansible.builtin.import_playbook: plays/roll_out.yml
  vars:
    __kubenode_is_rollback: true
