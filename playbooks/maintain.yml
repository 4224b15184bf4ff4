---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Look for a run that has stopped
  hosts: "{{ lookup('kubenode.provision._rollout', 'nodes') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Ask the hosts of the lock  # noqa: run-once[task]
      kubenode.provision._rollout:
        step: recall
      delegate_to: "{{ item }}"
      loop: "{{ lookup('kubenode.provision._rollout', 'lock_hosts') }}"
      run_once: true
      tags: always

- name: Plan
  ansible.builtin.import_playbook: plays/plan.yml
  vars:
    __kubenode_playbook: maintain

- name: Try your tasks in check mode
  hosts: "{{ lookup('kubenode.provision._rollout', 'to_rehearse') }}"
  strategy: linear
  gather_facts: false
  become: true
  tasks:
    - name: Take your tasks, whatever the tags
      tags: always
      block:
        - name: Run your tasks
          ansible.builtin.include_tasks: "{{ kubenode_tasks }}"
          vars:
            kubelet_node_name: "{{ lookup('kubenode.provision._rollout', 'node_name') }}"

- name: Maintain the nodes
  ansible.builtin.import_playbook: plays/roll_out.yml
  vars:
    __kubenode_playbook: maintain
