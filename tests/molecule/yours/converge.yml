---
- name: Converge
  ansible.builtin.import_playbook: kubenode.provision.site
  vars:
    # On a busy machine, an emulated node can take two minutes to start a pod.
    kubelet_verify_timeout: 300
