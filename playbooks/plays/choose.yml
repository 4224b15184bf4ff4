---
# A play's `hosts` cannot see inventory variables, so a task makes the choice. Nothing connects yet.
- name: Choose the nodes
  hosts: "{{ 'localhost' if kubenode_hosts | default('') == 'localhost' else 'all' }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Choose the nodes  # noqa: run-once[task]
      kubenode.provision._run:
        step: choose
      run_once: true
      tags: always

# Kubespray does this in a role's defaults, so its inventories do not say it.
- name: Reach the nodes through Kubespray's bastion
  hosts: "{{ lookup('kubenode.provision._rollout', 'behind_bastion') }}"
  strategy: linear
  gather_facts: false
  tasks:
    # The task above has run only for the first host, and was skipped if a `when` on the import is false for that.
    - name: Refuse a condition that differs between hosts
      ansible.builtin.fail:
        msg: >-
          The `when` of this import_playbook is true for {{ inventory_hostname }}, and false for the first host.
          Choose the hosts with kubenode_hosts instead. Nothing was changed.
      when: not lookup('kubenode.provision._rollout', 'has_chosen')
      tags: always

    - name: Set the way through the bastion
      ansible.builtin.set_fact:
        ansible_ssh_common_args: "{{ hostvars.bastion | kubenode.provision._through_bastion(__kubenode_key, __kubenode_strict) }}"
      vars:
        __kubenode_key: "{{ ansible_ssh_private_key_file | default('') }}"
        __kubenode_strict: "{{ lookup('ansible.builtin.config', 'HOST_KEY_CHECKING') }}"
      when: hostvars[inventory_hostname].ansible_ssh_common_args is undefined
      tags: always

    # A control plane is changed only while the others are well, also those outside --limit.
    - name: Set it for the other control planes too  # noqa: run-once[task]
      ansible.builtin.set_fact:
        ansible_ssh_common_args: "{{ hostvars[inventory_hostname].ansible_ssh_common_args }}"
      delegate_to: "{{ item }}"
      delegate_facts: true
      loop: "{{ groups.kube_control_plane | default([]) | difference(ansible_play_hosts_all) }}"
      when: hostvars[item].ansible_ssh_common_args is undefined
      run_once: true
      tags: always
