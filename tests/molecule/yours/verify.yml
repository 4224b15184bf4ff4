---
- name: Audit the node
  ansible.builtin.import_playbook: kubenode.provision.audit
  vars:
    kubenode_audit_dir: "{{ lookup('ansible.builtin.env', 'MOLECULE_PROJECT_DIRECTORY') }}/kubenode-audit"
