---
- name: Check the node, and plan its change
  kubenode.provision._rollout:
    step: plan

- name: Show the plan  # noqa: run-once[task]
  kubenode.provision._run:
    step: admit
  run_once: true
