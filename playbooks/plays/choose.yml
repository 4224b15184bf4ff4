---
# A play's `hosts` cannot see inventory variables, so the choice is made host by host. Nothing connects yet.
- name: Choose the nodes
  hosts: "{{ kubenode_hosts | default('all') }}"
  gather_facts: false
  vars:
    __kubenode_groups: "{{ ['kube_control_plane', 'kube_node', 'k8s_cluster'] | select('in', groups) | list }}"
    __kubenode_pattern: "{{ [kubenode_hosts | default(__kubenode_groups or 'all')] | flatten | join(',') }}"
  tasks:
    - name: Add the node to kubenode_nodes
      ansible.builtin.group_by:
        key: kubenode_nodes
      changed_when: false
      when: inventory_hostname in query('ansible.builtin.inventory_hostnames', __kubenode_pattern)
