---
- name: Check the variables, and warn of labels that the Node would lose
  kubenode.provision._role:
    step: plan
    role: nfd_worker
  register: __nfd_worker_plan

- name: Show the labels that the Node would gain and lose
  ansible.builtin.debug:
    msg:
      gain: "{{ __nfd_worker_plan.gained }}"
      lose: "{{ __nfd_worker_plan.lost }}"
  when: ansible_check_mode and __nfd_worker_plan.would_change

- name: Run your tasks before the restart
  ansible.builtin.include_tasks: "{{ kubelet_before_restart }}"
  vars:
    kubelet_node_name: "{{ __nfd_worker_plan.node_name }}"
  when: "'kubelet_before_restart' in __nfd_worker_plan.hooks"

- name: Set up or remove the worker
  kubenode.provision._role:
    step: change
    role: nfd_worker
  when: __nfd_worker_plan.would_change

- name: Run your tasks after the restart
  when: "'kubelet_after_restart' in __nfd_worker_plan.hooks"
  block:
    - name: Include them
      ansible.builtin.include_tasks: "{{ kubelet_after_restart }}"
      vars:
        kubelet_node_name: "{{ __nfd_worker_plan.node_name }}"

    - name: Note that they have run
      kubenode.provision._role:
        step: settle_hook
