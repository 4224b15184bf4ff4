---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Bring them to the inventory
  ansible.builtin.import_playbook: plays/roll_out.yml
  vars:
    __kubenode_is_site: true
