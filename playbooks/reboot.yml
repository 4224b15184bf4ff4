---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Plan
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __kubenode_playbook: reboot

- name: Mark the nodes that are to reboot, so that the next run can go on where this one stops
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_reboot_with_no_need') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Mark the node
      kubenode.provision._rollout:
        step: owe_reboot
      tags: always

- name: Reboot those that need it
  ansible.builtin.import_playbook: plays/roll_out.yml
  vars:
    __kubenode_playbook: reboot
