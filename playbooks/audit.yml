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

    - name: Fail for findings of kubenode_audit_fail_on or above  # noqa: run-once[task]
      ansible.builtin.fail:
        msg: "Findings that fail the audit: {{ __kubenode_report.failing }}."
      when: __kubenode_report.failing > 0
      run_once: true
