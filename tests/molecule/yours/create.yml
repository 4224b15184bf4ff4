---
- name: Create
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Start the lab
      ansible.builtin.import_tasks: tasks/lab.yml
      vars:
        lab_command: up
        lab_nodes: "{{ molecule_yml.platforms | map(attribute='name') | list }}"
        lab_options: [--needs=boot-loader]  # Your variables may set kernel arguments.

    - name: Tell Molecule how to reach the nodes
      ansible.builtin.copy:
        dest: "{{ molecule_instance_config }}"
        mode: "0600"
        content: |
          {% for name, host in (lab_result.stdout | from_yaml).all.hosts.items() %}
          - instance: {{ name | to_json }}
            address: {{ host.ansible_host | to_json }}
            port: {{ host.ansible_port }}
            user: {{ host.ansible_user | to_json }}
            identity_file: {{ host.ansible_ssh_private_key_file | to_json }}
          {% endfor %}
