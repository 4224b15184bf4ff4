---
# The rollout itself is Python, in plugins/plugin_utils/rollout. These plays only give it its turns.
# They need the strategy linear, whatever the default is.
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

- name: Keep other runs out
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_lock') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Lock the node
      kubenode.provision._turn:
        step: lock
      tags: always

- name: Change a batch of nodes
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_change') }}"
  strategy: linear
  serial: "{{ lookup('kubenode.provision._rollout', 'serial') }}"
  gather_facts: false
  become: true
  any_errors_fatal: false
  tasks:
    - name: Take the batch's turn
      tags: always
      block:
        - name: Choose the batch's steps
          ansible.builtin.include_tasks: "tasks/{{ lookup('kubenode.provision._rollout', 'tasks_of_batch') }}"
      always:
        - name: Stop if a node of this batch has failed
          ansible.builtin.meta: end_play
          when: lookup('kubenode.provision._rollout', 'must_end')

- name: Roll back a batch that has failed its checks
  hosts: "{{ lookup('kubenode.provision._rollout', 'going_back') if __kubenode_is_site is defined else '!all' }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: false
  vars:
    __kubenode_is_failed_batch: true
  tasks:
    - name: Roll the node back
      tags: always
      block:
        - name: Plan the rollback
          kubenode.provision._change:
            step: plan

        - name: Roll back
          ansible.builtin.import_tasks: tasks/change.yml
      rescue:
        - name: Go on to the summary
          ansible.builtin.meta: noop

- name: Let other runs in
  hosts: "{{ lookup('kubenode.provision._rollout', 'locked') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Unlock the node
      kubenode.provision._turn:
        step: unlock
        host: "{{ item }}"
      delegate_to: "{{ item }}"
      loop: "{{ lookup('kubenode.provision._rollout', 'to_unlock') }}"
      tags: always

- name: Sum up
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_sum_up') }}"
  strategy: linear
  gather_facts: false
  any_errors_fatal: false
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
      tags: [node_boot, node_tuning, kubelet, swap, node_runtime, image_pulls, nfd_worker, feature_files, node_admin]
