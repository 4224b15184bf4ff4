---
- name: Set up the worker
  kubenode.provision._worker_service:
