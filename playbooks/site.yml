---
# The rollout itself is Python, in plugins/plugin_utils/rollout. These plays only give it its turns.
# They need the strategy linear, whatever the default is.
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Plan every node before any is changed
  hosts: "{{ lookup('kubenode.provision._rollout', 'nodes') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Check the node, and plan its change
      kubenode.provision._change:
        step: plan
      tags: always

    - name: Show the plan  # noqa: run-once[task]
      kubenode.provision._rollout:
        step: show
      run_once: true
      tags: always

- name: Change a batch of nodes
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_change') }}"
  strategy: linear
  serial: "{{ lookup('kubenode.provision._rollout', 'serial') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Change the node
      tags: always
      block:
        - name: Change the node, unless your hooks must run
          kubenode.provision._change:
            step: begin
          register: __kubenode_begun

        - name: Change the node between your hooks
          ansible.builtin.include_role:
            name: kubenode.provision.kubelet
            tasks_from: between_hooks
          vars:
            __kubelet_turn: "{{ __kubenode_begun }}"
          when: __kubenode_begun.hooks is defined
      always:
        - name: Stop if a node of this batch has failed
          ansible.builtin.meta: end_play
          when: lookup('kubenode.provision._rollout', 'must_end')

- name: Sum up
  hosts: "{{ lookup('kubenode.provision._rollout', 'reporter') }}"
  strategy: linear
  gather_facts: false
  # -1 ends the whole playbook, your later plays included, without failing a host that is well.
  max_fail_percentage: "{{ -1 if lookup('kubenode.provision._rollout', 'has_stopped') else 100 }}"
  tasks:
    - name: List what changed where
      kubenode.provision._rollout:
        step: sum_up
      tags: always

    # The steps above read the tags themselves. This is for --list-tags.
    - name: End
      ansible.builtin.meta: noop
      tags: [node_tuning, kubelet, swap, node_runtime, image_pulls, nfd_worker, feature_files, node_admin]
