---
# The role swap and the site playbook use this too. With both parts, they share one transaction and one restart.
- name: See whether the kubelet will restart
  kubenode.provision._node_change:
    parts: "{{ __kubelet_parts }}"
  check_mode: true
  diff: false
  changed_when: false
  register: __kubelet_plan
  when: kubelet_before_restart | default(none) is not none

- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __kubelet_plan.node_name }}"
  when: __kubelet_plan.restarts | default(false)

- name: Change the {{ __kubelet_parts | join(' and ') }}
  kubenode.provision._node_change:
    parts: "{{ __kubelet_parts }}"
  register: __kubelet_result

- name: Say how the restart was verified
  ansible.builtin.debug:
    msg: "{{ __kubelet_result.checks }}"
  when: __kubelet_result.checks is defined and not ansible_check_mode

- name: Run your tasks after the restart
  ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
  vars:
    kubelet_node_name: "{{ __kubelet_result.node_name or __kubelet_plan.node_name }}"
  when:
    - kubelet_after_restart | default(none) is not none
    - __kubelet_result.restarts or __kubelet_plan.restarts | default(false)
