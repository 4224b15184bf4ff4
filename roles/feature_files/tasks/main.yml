---
- name: Write the label files
  kubenode.provision._feature_files:
