---
- name: See that the run still has its lock
  ansible.builtin.import_tasks: renew.yml

- name: Plan the rollback
  kubenode.provision._rollout:
    step: plan_revert

- name: Check the cluster
  ansible.builtin.import_tasks: check.yml

- name: Roll the node back
  ansible.builtin.import_tasks: change.yml
