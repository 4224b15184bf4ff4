---
# The playbook site runs these. They are in this role so that the hooks see its defaults.
- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __kubenode_begun.node_name }}"
  when: "'kubelet_before_restart' in __kubenode_begun.hooks"

- name: Change the node
  kubenode.provision._rollout:
    step: change

- name: Run your tasks after the restart
  ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
  vars:
    kubelet_node_name: "{{ __kubenode_begun.node_name }}"
  when: "'kubelet_after_restart' in __kubenode_begun.hooks"

- name: Note that your tasks have run
  kubenode.provision._rollout:
    step: finish
