---
- name: Run the lab's command {{ lab_command }}
  ansible.builtin.command:
    argv: "{{ [ansible_playbook_python, '-m', 'lab', lab_command, lab_folder] + lab_nodes | default([]) + lab_options | default([]) }}"
    chdir: "{{ playbook_dir | realpath }}/../.."
  vars:
    lab_folder: "{{ molecule_ephemeral_directory }}/lab"
  register: lab_result
  changed_when: true
