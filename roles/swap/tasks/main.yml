---
- name: Check the variables, and see which of your hooks must run
  kubenode.provision._role:
    step: check
    role: swap
  register: __swap_plan

- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __swap_plan.node_name }}"
  when: "'kubelet_before_restart' in __swap_plan.hooks"

- name: Provide swap
  kubenode.provision.swap:
    size: "{{ swap_size }}"
    backend: "{{ swap_backend }}"
    directory: "{{ swap_directory }}"
    device: "{{ swap_device }}"
    encrypt: "{{ swap_encrypt }}"
    priority: "{{ swap_priority }}"
    swappiness: "{{ swap_swappiness }}"
    protect_system: "{{ swap_protect_system }}"
    system_io_latency: "{{ swap_system_io_latency }}"
    tune: "{{ swap_tune }}"
    state: "{{ swap_state }}"
    kubelet_layout: "{{ kubelet_layout | default(omit) }}"
    kubelet_verify_timeout: "{{ kubelet_verify_timeout | default(omit) }}"
    kubelet_verify_kubeconfig: "{{ kubelet_verify_kubeconfig | default(omit) }}"
    kubelet_verify_pod: "{{ kubelet_verify_pod | default(omit) }}"
    kubelet_allow_pod_loss: "{{ kubelet_allow_pod_loss | default(omit) }}"
    drain: "{{ kubenode_drain | default(omit) }}"
    drain_timeout: "{{ kubenode_drain_timeout | default(omit) }}"
    assume_drained: "{{ 'kubelet_before_restart' in __swap_plan.hooks }}"
  register: __swap_result

- name: Say how the restart was verified
  ansible.builtin.debug:
    msg: "{{ __swap_result.checks }}"
  when: __swap_result.restarted and not ansible_check_mode

- name: Run your tasks after the restart
  when: "'kubelet_after_restart' in __swap_plan.hooks"
  block:
    - name: Include them
      ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
      vars:
        kubelet_node_name: "{{ __swap_plan.node_name }}"

    - name: Note that they have run
      kubenode.provision._role:
        step: settle_hook
