---
- name: Check the label files
  kubenode.provision._feature_files:
  check_mode: true
  diff: false
  changed_when: false
  register: __feature_files_plan
