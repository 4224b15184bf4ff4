---
# For ansible-pull: each node provisions itself, and no other.
- name: Provision this node
  ansible.builtin.import_playbook: kubenode.provision.site
