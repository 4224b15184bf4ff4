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
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_lock_from') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Take the lock
      kubenode.provision._rollout:
        step: lock
        visited: "{{ item }}"
      delegate_to: "{{ item }}"
      loop: "{{ lookup('kubenode.provision._rollout', 'to_lock') }}"
      tags: always

- name: Plan again, if another run may have changed a node meanwhile
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_plan_again') }}"
  strategy: linear
  gather_facts: false
  become: true
  any_errors_fatal: true
  tasks:
    - name: Plan again
      ansible.builtin.import_tasks: tasks/plan.yml
      tags: always
