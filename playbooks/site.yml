---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Check every node before any is changed
  hosts: all:&kubenode_nodes
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Check the node, and plan its change
      kubenode.provision._site_plan:
      register: __kubenode_plan

    - name: Sort the node into its stage
      ansible.builtin.group_by:
        key: kubenode_stage_{{ __kubenode_plan.stage }}
      changed_when: false

# '!all' is no host, without the warning that a missing group gives.
- name: Change the control plane nodes, one at a time
  hosts: "{{ 'all:&kubenode_stage_control_plane' if 'kubenode_stage_control_plane' in groups else '!all' }}"
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Change the node
      ansible.builtin.import_tasks: tasks/change.yml

- name: Change the other nodes, in batches
  hosts: "{{ 'all:&kubenode_stage_batches' if 'kubenode_stage_batches' in groups else '!all' }}"
  gather_facts: false
  become: true
  vars:
    __kubenode_first: "{{ groups.all | select('in', groups.get('kubenode_stage_batches', [])) | first | default('') }}"
  serial: "{{ kubenode_serial | default(hostvars[__kubenode_first].kubenode_serial | default([1, 5, '10%'])) }}"
  tasks:
    - name: Change the node
      ansible.builtin.import_tasks: tasks/change.yml

- name: Make the changes that restart nothing, all at once
  hosts: "{{ groups | select('match', 'kubenode_stage_(?!none)') | list or '!all' }}"
  gather_facts: false
  become: true
  vars:
    __kubenode_last: true
  tasks:
    - name: Change the node
      ansible.builtin.import_tasks: tasks/change.yml

- name: Sum up
  hosts: all:&kubenode_nodes
  gather_facts: false
  any_errors_fatal: true
  vars:
    __kubenode_hosts: "{{ groups | select('match', 'kubenode_stage_(?!none)') | map('extract', groups) | flatten | sort }}"
  tasks:
    - name: List what changed where  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ __kubenode_summary.lines }}"
      vars:
        __kubenode_summary: >-
          {{ dict(__kubenode_hosts | zip(__kubenode_hosts | map('extract', hostvars, '__kubenode_plan')))
          | kubenode.provision._summary(ansible_check_mode) }}
      failed_when: __kubenode_summary.stopped
      run_once: true
