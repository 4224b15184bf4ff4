---
- name: Run the lab's command {{ lab_command }}
  ansible.builtin.command:
    argv: "{{ [ansible_playbook_python, '-m', 'lab', lab_command, lab_home + '/' + lab_folder] + lab_nodes | default([]) }}"
    chdir: "{{ playbook_dir | realpath }}/../.."
  vars:
    lab_home: "{{ lookup('ansible.builtin.env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}"
  register: lab_result
  changed_when: true
