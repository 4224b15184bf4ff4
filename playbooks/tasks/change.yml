---
# A host that was lost on the way still says "begun". any_errors_fatal would miss it, and leave no summary.
- name: See whether the rollout has stopped  # noqa: run-once[task]
  ansible.builtin.set_fact:
    __kubenode_stopped: >-
      {{ groups | select('match', 'kubenode_stage_(?!none)') | map('extract', groups) | flatten
      | map('extract', hostvars, ['__kubenode_plan', 'state']) | select('in', ['begun', 'failed']) | list | length > 0 }}
  run_once: true

- name: Change the node
  when: not __kubenode_stopped
  vars:
    __kubenode_needs: "{{ __kubenode_plan.needs }}"
    __kubenode_ends: "{{ __kubenode_last | default(false) }}"
  block:
    - name: Note that the change has begun
      ansible.builtin.set_fact:
        __kubenode_plan: "{{ __kubenode_plan | combine({'state': 'begun'}) }}"
        __kubelet_result: {}
        __nfd_worker_result: {}
        __feature_files_result: {}

    - name: Change the kubelet and swap
      ansible.builtin.include_role:
        name: kubenode.provision.kubelet
        tasks_from: change
      vars:
        __kubelet_parts: [kubelet, swap]
      when: __kubenode_needs.kubelet

    - name: Change the worker
      ansible.builtin.include_role:
        name: kubenode.provision.nfd_worker
      when: __kubenode_needs.worker

    - name: Write the label files
      ansible.builtin.include_role:
        name: kubenode.provision.feature_files
      when: __kubenode_ends and __kubenode_needs.files

    - name: Gather the node's features
      kubenode.provision.node_features:
      when: __kubenode_ends and __kubenode_needs.facts

    - name: Gather facts about the kubelet
      kubenode.provision.kubelet_facts:
      when: __kubenode_ends and __kubenode_needs.facts

    - name: Note that the change is done
      ansible.builtin.set_fact:
        __kubenode_plan: >-
          {{ __kubenode_plan | combine({'state': 'done' if __kubenode_ends else 'rolled'},
          {'needs': {'kubelet': false, 'worker': false}}, recursive=true) }}
  rescue:
    - name: Note that the change has failed
      ansible.builtin.set_fact:
        __kubenode_plan: "{{ __kubenode_plan | combine({'state': 'failed', 'error': ansible_failed_result.msg | default('')}) }}"
  always:
    - name: Note what has changed
      ansible.builtin.set_fact:
        __kubenode_plan: >-
          {{ __kubenode_plan | combine({'changes': __kubenode_plan.changes + __kubelet_result.changes | default([])
          + __nfd_worker_result.changes | default([]) + __feature_files_result.changes | default([])}) }}
