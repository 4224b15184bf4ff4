---
# A play's `hosts` cannot see inventory variables, so the choice is made host by host. Nothing connects yet.
- name: Choose the nodes
  hosts: "{{ kubenode_hosts | default('all') }}"
  gather_facts: false
  vars:
    __kubenode_groups: "{{ ['kube_control_plane', 'kube_node', 'k8s_cluster'] | select('in', groups) | list }}"
  tasks:
    - name: Add the node to kubenode_nodes
      ansible.builtin.group_by:
        key: kubenode_nodes
      changed_when: false
      when: >-
        inventory_hostname in query('ansible.builtin.inventory_hostnames', [kubenode_hosts] | flatten | join(','))
        if kubenode_hosts is defined else not __kubenode_groups or __kubenode_groups | intersect(group_names) | length > 0
