---
- name: Deploy what the mode nodefeature needs
  hosts: localhost
  gather_facts: false
  roles:
    - kubenode.provision.nfd_cluster
