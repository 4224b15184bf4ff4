---
- name: Write the label files
  kubenode.provision._feature_files:
  register: __feature_files_result
