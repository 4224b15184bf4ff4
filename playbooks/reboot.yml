---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Reboot those that need it
  ansible.builtin.import_playbook: plays/roll_out.yml
  vars:
    __kubenode_is_reboot: true
