---
- name: Change the node, unless your hooks must run
  kubenode.provision._rollout:
    step: change
  register: __kubenode_begun

- name: Change the node between your hooks
  ansible.builtin.include_role:
    name: kubenode.provision.kubelet
    tasks_from: between_hooks
  vars:
    __kubelet_change: "{{ __kubenode_begun }}"
  when: __kubenode_begun.hooks is defined and not __kubenode_begun.runs_tasks

- name: Run your tasks on the drained node
  ansible.builtin.include_tasks: kubenode_maintain_steps.yml
  vars:
    __kubelet_change: "{{ __kubenode_begun }}"
  when: __kubenode_begun.hooks is defined and __kubenode_begun.runs_tasks
