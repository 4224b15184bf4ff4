---
# Ansible looks for an included file in the current folder first, so this one has a name that no file of a user has.
- name: Run your first hook
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: before_hook

- name: Drain the node, and note what works
  kubenode.provision._rollout:
    step: enter_tasks
  register: __kubenode_at_tasks

- name: Run your tasks, and their handlers in any case
  block:
    - name: Run your tasks
      ansible.builtin.include_tasks: "{{ kubenode_tasks }}"
      vars:
        kubelet_node_name: "{{ __kubenode_begun.node_name }}"
      when: __kubenode_at_tasks.is_due
  rescue:
    # A task that has done its work would not notify its handler again in the next run.
    - name: Run the handlers that were notified before the failure
      ansible.builtin.meta: flush_handlers

    - name: Stop on this node
      ansible.builtin.fail:
        msg: A task of yours has failed.

- name: Run the handlers that your tasks have notified
  ansible.builtin.meta: flush_handlers

- name: See that the lock has outlasted your tasks
  ansible.builtin.import_tasks: renew.yml

- name: Reboot the node if need be, prove it, and run your second hook
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: change_and_after_hook
