---
- name: Change the node
  kubenode.provision._change:
    step: change
    role: "{{ __kubelet_change.role }}"

- name: Run your tasks after the restart
  ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
  vars:
    kubelet_node_name: "{{ __kubelet_change.node_name }}"
  when: "'kubelet_after_restart' in __kubelet_change.hooks"

- name: Run the handlers that these tasks have notified
  ansible.builtin.meta: flush_handlers
  when: not __kubelet_change.role

- name: Note that your tasks have run
  kubenode.provision._change:
    step: finish
    role: "{{ __kubelet_change.role }}"
