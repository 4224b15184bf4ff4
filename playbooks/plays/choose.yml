---
# A play's `hosts` cannot see inventory variables, so the choice is made host by host. Nothing connects yet.
# A group made so is in the order in which its hosts answered. Plays ask for 'all:&GROUP' to get the inventory's.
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

# Kubespray does this in a role's defaults, so its inventories do not say it.
- name: Reach the nodes through Kubespray's bastion
  hosts: "{{ 'kubenode_nodes:!bastion' if 'bastion' in groups.all else '!all' }}"
  gather_facts: false
  tasks:
    - name: Set the way through the bastion
      ansible.builtin.set_fact:
        ansible_ssh_common_args: "{{ hostvars.bastion | kubenode.provision._through_bastion(__kubenode_key, __kubenode_strict) }}"
      vars:
        __kubenode_key: "{{ ansible_ssh_private_key_file | default('') }}"
        __kubenode_strict: "{{ lookup('ansible.builtin.config', 'HOST_KEY_CHECKING') }}"
      when: hostvars[inventory_hostname].ansible_ssh_common_args is undefined
