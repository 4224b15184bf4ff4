---
# Ansible looks for an included file in the current folder first, so this one has a name that no file of a user has.
- name: Come to your gate
  kubenode.provision._rollout:
    step: enter_gate
    phase: "{{ kubenode_gate_phase }}"
  register: __kubenode_at_gate

- name: Go through your gate
  when: __kubenode_at_gate.node_name is defined
  block:
    - name: Run your gate
      ansible.builtin.include_tasks: "{{ kubenode_gate }}"
      vars:
        kubelet_node_name: "{{ __kubenode_at_gate.node_name }}"

    - name: Run the handlers that your gate has notified
      ansible.builtin.meta: flush_handlers

    - name: Note that the node has passed
      kubenode.provision._rollout:
        step: pass_gate
