---
- name: Converge
  ansible.builtin.import_playbook: kubenode.provision.site
