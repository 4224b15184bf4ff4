---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Plan
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __kubenode_playbook: site

- name: Bring them to the inventory
  ansible.builtin.import_playbook: plays/roll_out.yml
  vars:
    __kubenode_playbook: site
