---
- name: Choose the nodes
  ansible.builtin.import_playbook: plays/choose.yml

- name: Capture what people have set on the nodes
  hosts: "{{ lookup('kubenode.provision._rollout', 'nodes') }}"
  strategy: linear
  gather_facts: false
  tasks:
    - name: Read the node
      kubenode.provision._capture:
      become: true
      ignore_unreachable: true
      failed_when: false
      register: __kubenode_capture

    - name: Write the variables  # noqa: run-once[task]
      kubenode.provision._capture_files:
      run_once: true
