---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Remove what the workers have published
  hosts: all:&kubenode_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Prune
      ansible.builtin.import_role:
        name: kubenode.provision.nfd_worker
      vars:
        __nfd_worker_prune: true
