---
- name: Check the variables, and see which of your hooks must run
  kubenode.provision._role:
    step: check
    role: node_tuning
  register: __node_tuning_plan

- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __node_tuning_plan.node_name }}"
  when: "'kubelet_before_restart' in __node_tuning_plan.hooks"

- name: Tune the node
  kubenode.provision._role:
    step: change
    role: node_tuning

- name: Run your tasks after the restart
  when: "'kubelet_after_restart' in __node_tuning_plan.hooks"
  block:
    - name: Include them
      ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
      vars:
        kubelet_node_name: "{{ __node_tuning_plan.node_name }}"

    - name: Note that they have run
      kubenode.provision._role:
        step: settle_hook
