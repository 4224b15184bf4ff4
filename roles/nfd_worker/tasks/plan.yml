---
- name: Check the worker's settings
  kubenode.provision._worker_service:
  check_mode: true
  diff: false
  changed_when: false
  register: __nfd_worker_plan
