---
- name: Wait until the cluster is well
  kubenode.provision._turn:
    step: visit
    host: "{{ item }}"
  delegate_to: "{{ item }}"
  loop: "{{ lookup('kubenode.provision._rollout', 'to_visit') }}"
