---
- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __kubelet_change.node_name }}"
  when: "'kubelet_before_restart' in __kubelet_change.hooks"

# In your own play, handlers run where you expect them.
- name: Run the handlers that those tasks have notified
  ansible.builtin.meta: flush_handlers
  when: not __kubelet_change.role
