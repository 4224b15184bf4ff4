---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

# A master, and the hook that uninstalls it, delete every label in their annotation. So this order matters.
- name: Take the labels over from stock NFD
  hosts: "{{ lookup('kubenode.provision._rollout', 'nodes') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Check that our worker gives every label of the master's
      kubenode.provision._take_over:
      become: true
      check_mode: true
      diff: false
      changed_when: false
      register: __kubenode_checked

    - name: Stop the master  # noqa: run-once[task]
      kubenode.provision._cluster:
        step: stop_masters
      delegate_to: localhost
      become: false
      run_once: true

    - name: Adopt the labels, and strip them from the master's annotation
      kubenode.provision._take_over:
      become: true

    - name: Say whether stock NFD can go  # noqa: run-once[task]
      kubenode.provision._cluster:
        step: verdict
      delegate_to: localhost
      become: false
      run_once: true
