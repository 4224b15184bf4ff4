---
# A run takes one of the first two plays. This one costs a host three tasks.
- name: Change a batch of nodes
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_change_plainly') }}"
  strategy: linear
  serial: "{{ lookup('kubenode.provision._rollout', 'serial') }}"
  gather_facts: false
  become: true
  any_errors_fatal: false
  tasks:
    - name: Take the batch's steps
      tags: always
      block:
        - name: Open the batch
          ansible.builtin.import_tasks: tasks/renew.yml

        - name: Check the cluster
          ansible.builtin.import_tasks: tasks/check.yml

        - name: Change the node
          kubenode.provision._rollout:
            step: change
      rescue:
        - name: Keep every host for the last steps
          ansible.builtin.meta: clear_host_errors
      always:
        - name: Stop if the batch has failed
          ansible.builtin.meta: end_play
          when: lookup('kubenode.provision._rollout', 'has_stopped')

- name: Change a batch of nodes, with your gate, soak or hooks
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_change_between_user_tasks') }}"
  strategy: linear
  serial: "{{ lookup('kubenode.provision._rollout', 'serial') }}"
  gather_facts: false
  become: true
  any_errors_fatal: false
  vars:
    __kubenode_steps: batch.yml
  tasks:
    - name: Take the batch's steps
      tags: always
      block:
        - name: Load the batch's steps
          ansible.builtin.include_tasks: "{{ playbook_dir }}/tasks/guarded.yml"

        - name: Stop if the batch has failed
          ansible.builtin.meta: end_play
          when: lookup('kubenode.provision._rollout', 'has_stopped')

- name: Roll back a batch that has failed its checks
  hosts: "{{ lookup('kubenode.provision._rollout', 'going_back') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: false
  vars:
    __kubenode_steps: revert.yml
  tasks:
    - name: Take the rollback's steps
      tags: always
      block:
        - name: Load the rollback's steps
          ansible.builtin.include_tasks: "{{ playbook_dir }}/tasks/guarded.yml"

# If the run has stopped, every host of this play fails. That ends the whole playbook, your later plays included.
- name: Let other runs in, and sum up
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_close') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: false
  tasks:
    - name: Free the lock  # noqa: run-once[task]
      kubenode.provision._rollout:
        step: unlock
      delegate_to: "{{ item }}"
      loop: "{{ lookup('kubenode.provision._rollout', 'locked') }}"
      run_once: true
      tags: always

    - name: Give the exit code, and then the summary
      tags: always
      block:
        - name: Fail each host that has a fault
          kubenode.provision._run:
            step: close
      always:
        - name: List what changed where  # noqa: run-once[task]
          kubenode.provision._run:
            step: sum_up
          run_once: true

    # The steps above read the tags themselves. This is for --list-tags.
    - name: List the tags
      ansible.builtin.meta: noop
      tags: [node_boot, node_tuning, kubelet, swap, node_runtime, image_pulls, nfd_worker, feature_files, node_admin]
