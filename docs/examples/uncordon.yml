---
# kubelet_after_restart: "{{ inventory_dir }}/uncordon.yml"
- name: Uncordon the node
  ansible.builtin.command:
    argv: [kubectl, uncordon, "{{ kubelet_node_name }}"]
  delegate_to: localhost
  become: false
  changed_when: true
