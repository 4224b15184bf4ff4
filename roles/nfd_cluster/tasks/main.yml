---
- name: Check the cluster, and warn before anything is applied  # noqa: run-once[task]
  kubenode.provision._cluster:
    step: deploy
  check_mode: true
  diff: false
  changed_when: false
  delegate_to: localhost
  become: false
  run_once: true
  register: __nfd_cluster_plan
  when: not ansible_check_mode

- name: Apply or remove NFD's side of the cluster  # noqa: run-once[task]
  kubenode.provision._cluster:
    step: deploy
  delegate_to: localhost
  become: false
  run_once: true
  when: ansible_check_mode or __nfd_cluster_plan.diff | length > 0
