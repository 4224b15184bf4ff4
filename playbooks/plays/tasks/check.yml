---
- name: Wait until the cluster is well
  kubenode.provision._rollout:
    step: check
    number: "{{ __kubenode_number }}"
  delegate_to: "{{ item }}"
  loop: "{{ lookup('kubenode.provision._rollout', 'visits') }}"
  loop_control:
    index_var: __kubenode_number
