---
- name: Look at the cluster
  ansible.builtin.import_tasks: visit.yml

- name: Change the node
  kubenode.provision._change:
    step: begin
