---
# Ansible runs no task for a host that has failed or is lost, and ends the playbook once a whole batch is. So failures
# and lost connections in the user's tasks are caught here. The host stays in its phase, and the policy sees that.
# The callback `kubenode_losses` notes each host that is lost, and its remaining tasks are skipped.
- name: Take the steps that run your tasks
  block:
    - name: Go on while the host is not lost
      ignore_unreachable: "{{ lookup('kubenode.provision._rollout', 'hears_of_losses') }}"
      when: not lookup('kubenode.provision._rollout', 'is_lost')
      vars:
        __kubenode_notes_losses: true
      block:
        - name: Take the steps
          ansible.builtin.import_tasks: "{{ __kubenode_steps }}"
  rescue:
    - name: Leave the failure to the summary
      ansible.builtin.meta: noop
  always:
    # A task with run_once or any_errors_fatal also fails hosts past the rescue.
    - name: Keep every host for the last steps
      ansible.builtin.meta: clear_host_errors
