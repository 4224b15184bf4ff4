---
- name: Deploy what the workers need in the cluster
  hosts: localhost
  strategy: linear
  gather_facts: false
  tasks:
    # The role checks its variables itself. Ansible's check would quote a vaulted value.
    - name: Deploy it
      ansible.builtin.import_role:
        name: kubenode.provision.nfd_cluster
        rolespec_validate: false
