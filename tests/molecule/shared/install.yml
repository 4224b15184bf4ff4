---
- name: Install the collection
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Build and install the tarball
      ansible.builtin.import_tasks: lab.yml
      vars:
        lab_command: install
        lab_folder: collections
