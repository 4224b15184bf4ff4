---
- name: Open the batch
  ansible.builtin.import_tasks: renew.yml

- name: Check the cluster
  ansible.builtin.import_tasks: check.yml

- name: Ask your gate before the change
  ansible.builtin.include_tasks: kubenode_gate_steps.yml
  vars:
    kubenode_gate_phase: before
  when: lookup('kubenode.provision._rollout', 'next_step') == 'gate'

- name: See that the lock has outlasted the gate
  ansible.builtin.import_tasks: renew.yml
  when: lookup('kubenode.provision._rollout', 'batch_has_gate')

- name: Change the node
  ansible.builtin.import_tasks: change.yml

- name: Let the change soak
  kubenode.provision._rollout:
    step: soak

- name: Ask your gate after the change
  ansible.builtin.include_tasks: kubenode_gate_steps.yml
  vars:
    kubenode_gate_phase: after
  when: lookup('kubenode.provision._rollout', 'next_step') == 'gate'

- name: Note on the node that its change has passed
  kubenode.provision._rollout:
    step: confirm

- name: Make a small change that has waited for the verdict on an earlier one
  kubenode.provision._rollout:
    step: change
  when: lookup('kubenode.provision._rollout', 'next_step') == 'change'
