---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Audit the nodes
  hosts: "{{ lookup('kubenode.provision._rollout', 'nodes') }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Look at the node
      kubenode.provision._audit:
      become: true
      ignore_unreachable: true
      failed_when: false
      register: __kubenode_audit

    - name: Write the report  # noqa: run-once[task]
      kubenode.provision._audit_report:
      run_once: true
      register: __kubenode_report

    - name: List the findings  # noqa: run-once[task]
      ansible.builtin.debug:
        msg: "{{ __kubenode_report.lines }}"
      failed_when: __kubenode_report.findings > 0
      run_once: true
