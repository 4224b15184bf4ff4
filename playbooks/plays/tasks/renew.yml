---
- name: Renew the lock  # noqa: run-once[task]
  kubenode.provision._rollout:
    step: renew
    visited: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ lookup('kubenode.provision._rollout', 'locked') }}"
  run_once: true
