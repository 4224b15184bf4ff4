---
# The playbooks and the roles all run these. They are in this role so that the hooks see its defaults.
- name: Run your first hook
  ansible.builtin.import_tasks: before_hook.yml

- name: Change the node, and run your second hook
  ansible.builtin.import_tasks: change_and_after_hook.yml
