---
- name: Check the variables
  kubenode.provision._role:
    step: check
    role: feature_files

- name: Write the label files
  kubenode.provision._role:
    step: change
    role: feature_files
