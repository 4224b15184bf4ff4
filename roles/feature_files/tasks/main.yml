---
- name: Check the variables, and plan the change
  kubenode.provision._change:
    step: plan
    role: feature_files

- name: Write the label files
  kubenode.provision._change:
    step: begin
    role: feature_files
