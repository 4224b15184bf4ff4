---
- name: Reboot
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Reboot the node
      ansible.builtin.reboot:
        reboot_command: systemctl reboot
        test_command: systemctl is-active kubelet kubenode-nfd-worker
