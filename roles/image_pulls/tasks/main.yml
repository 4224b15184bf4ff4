---
- name: Check the variables, and see which of your hooks must run
  kubenode.provision._role:
    step: check
    role: image_pulls
  register: __image_pulls_plan

- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __image_pulls_plan.node_name }}"
  when: "'kubelet_before_restart' in __image_pulls_plan.hooks"

- name: Set containerd's pulls
  kubenode.provision._role:
    step: change
    role: image_pulls

- name: Run your tasks after the restart
  when: "'kubelet_after_restart' in __image_pulls_plan.hooks"
  block:
    - name: Include them
      ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
      vars:
        kubelet_node_name: "{{ __image_pulls_plan.node_name }}"

    - name: Note that they have run
      kubenode.provision._role:
        step: settle_hook
