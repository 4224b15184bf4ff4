---
- name: Deploy what the workers need in the cluster
  hosts: localhost
  gather_facts: false
  roles:
    - kubenode.provision.nfd_cluster
