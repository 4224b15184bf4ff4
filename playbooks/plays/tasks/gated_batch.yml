---
- name: Look at the cluster
  ansible.builtin.import_tasks: visit.yml

- name: Ask your gate before the change
  ansible.builtin.import_tasks: gate.yml
  vars:
    kubenode_gate_phase: before

- name: Change the node
  ansible.builtin.import_tasks: change.yml

- name: Let the change soak
  kubenode.provision._turn:
    step: soak

- name: Ask your gate after the change
  ansible.builtin.import_tasks: gate.yml
  vars:
    kubenode_gate_phase: after
