---
- name: Destroy
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Stop the lab
      ansible.builtin.import_tasks: tasks/lab.yml
      vars:
        lab_command: down

    - name: Forget the nodes
      ansible.builtin.file:
        path: "{{ molecule_instance_config }}"
        state: absent
