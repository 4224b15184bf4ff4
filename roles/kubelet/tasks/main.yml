---
- name: Check the variables, and see which of your hooks must run
  kubenode.provision._role:
    step: check
    role: kubelet
  register: __kubelet_plan

- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __kubelet_plan.node_name }}"
  when: "'kubelet_before_restart' in __kubelet_plan.hooks"

- name: Configure the kubelet
  kubenode.provision.kubelet_config:
    max_parallel_image_pulls: "{{ kubelet_max_parallel_image_pulls | default(omit) }}"
    fail_swap_on: "{{ kubelet_fail_swap_on | default(omit) }}"
    swap_behavior: "{{ kubelet_swap_behavior | default(omit) }}"
    config_extra_args: "{{ kubelet_config_extra_args | default(omit) }}"
    reservation: "{{ kubelet_reservation }}"
    image_pulls_max_downloads: "{{ image_pulls_max_downloads | default(omit) }}"
    image_pulls_state: "{{ image_pulls_state | default(omit) }}"
    layout: "{{ kubelet_layout }}"
    verify_timeout: "{{ kubelet_verify_timeout }}"
    verify_kubeconfig: "{{ kubelet_verify_kubeconfig }}"
    verify_pod: "{{ kubelet_verify_pod }}"
    allow_pod_loss: "{{ kubelet_allow_pod_loss }}"
    state: "{{ kubelet_state }}"
    drain: "{{ kubenode_drain | default(omit) }}"
    drain_timeout: "{{ kubenode_drain_timeout | default(omit) }}"
    assume_drained: "{{ 'kubelet_before_restart' in __kubelet_plan.hooks }}"
  register: __kubelet_result

- name: Say how the restart was verified
  ansible.builtin.debug:
    msg: "{{ __kubelet_result.checks }}"
  when: __kubelet_result.restarted and not ansible_check_mode

- name: Run your tasks after the restart
  when: "'kubelet_after_restart' in __kubelet_plan.hooks"
  block:
    - name: Include them
      ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
      vars:
        kubelet_node_name: "{{ __kubelet_plan.node_name }}"

    - name: Note that they have run
      kubenode.provision._role:
        step: settle_hook
