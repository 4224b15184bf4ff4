---
# The rollout itself is Python, in plugins/plugin_utils/rollout. These plays only give it its steps.
# They need the strategy linear, whatever the default is.
- name: Plan every node before any is changed
  hosts: "{{ lookup('kubenode.provision._rollout', 'nodes') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Plan
      ansible.builtin.import_tasks: tasks/plan.yml
      tags: always

- name: Keep other runs out
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_lock_for') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Take the lock  # noqa: run-once[task]
      kubenode.provision._rollout:
        step: lock
        visited: "{{ item }}"
      delegate_to: "{{ item }}"
      loop: "{{ lookup('kubenode.provision._rollout', 'to_lock') }}"
      run_once: true
      tags: always

    - name: Keep the plan, unless another run may have changed a node meanwhile
      ansible.builtin.meta: end_play
      when: not lookup('kubenode.provision._rollout', 'is_plan_stale')
      tags: always

    - name: Plan again
      ansible.builtin.import_tasks: tasks/plan.yml
      tags: always
