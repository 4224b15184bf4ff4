---
# kubelet_before_restart: "{{ inventory_dir }}/drain.yml"
- name: Drain the node
  ansible.builtin.command:
    argv: [kubectl, drain, --ignore-daemonsets, --delete-emptydir-data, --timeout=10m, "{{ kubelet_node_name }}"]
  delegate_to: localhost
  become: false
  changed_when: true
