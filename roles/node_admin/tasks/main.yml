---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: node_admin

- name: Set the Node's labels and taints
  kubenode.provision._change:
    step: begin
    role: node_admin
