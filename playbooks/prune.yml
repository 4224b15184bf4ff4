---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Remove what the workers have published
  hosts: "{{ lookup('kubenode.provision._rollout', 'nodes') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Prune
      kubenode.provision._change:
        step: prune
      register: __kubenode_pruned

    - name: Show what would go
      ansible.builtin.debug:
        msg: "{{ __kubenode_pruned.changes }}"
      when: ansible_check_mode and __kubenode_pruned.changed
