---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Check every node before any is changed
  hosts: kubenode_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Plan the label files
      ansible.builtin.import_role:
        name: kubenode.provision.feature_files
        tasks_from: plan

    - name: Plan the kubelet and swap
      ansible.builtin.import_role:
        name: kubenode.provision.kubelet
        tasks_from: plan

    - name: Plan the worker
      ansible.builtin.import_role:
        name: kubenode.provision.nfd_worker
        tasks_from: plan

    - name: Choose the nodes to roll through
      ansible.builtin.group_by:
        key: kubenode_rolling_{{ 'control_plane' if __kubenode_alone else 'others' }}
      vars:
        __kubenode_alone: "{{ __kubelet_plan.control_plane or 'kube_control_plane' in group_names }}"
      changed_when: false
      when: __kubelet_plan.needed or __nfd_worker_plan.needed

# '!all' is no host, without the warning that a missing group gives.
- name: Change the control plane nodes, one at a time
  hosts: "{{ 'kubenode_rolling_control_plane' if 'kubenode_rolling_control_plane' in groups else '!all' }}"
  gather_facts: false
  become: true
  serial: 1
  any_errors_fatal: true
  tasks:
    - name: Change the node
      ansible.builtin.import_tasks: tasks/change.yml

- name: Change the other nodes, in batches
  hosts: "{{ 'kubenode_rolling_others' if 'kubenode_rolling_others' in groups else '!all' }}"
  gather_facts: false
  become: true
  vars:
    __kubenode_first: "{{ groups.get('kubenode_rolling_others', ['']) | first }}"
  serial: "{{ kubenode_serial | default(hostvars[__kubenode_first].kubenode_serial | default([1, 5, '10%'])) }}"
  any_errors_fatal: true
  tasks:
    - name: Change the node
      ansible.builtin.import_tasks: tasks/change.yml

- name: Label every node and report its features
  hosts: kubenode_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Write the label files
      ansible.builtin.import_role:
        name: kubenode.provision.feature_files
      when: __feature_files_plan.needed or feature_files_wait | bool

    - name: Gather the node's features
      kubenode.provision.node_features:

    - name: Gather facts about the kubelet
      kubenode.provision.kubelet_facts:
