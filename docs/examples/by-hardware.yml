---
- name: Choose settings by hardware
  hosts: all
  gather_facts: false
  become: true
  vars:
    # Loop and zram devices do not rotate either, so the name counts too.
    fast_disk:
      matchFeatures:
        - feature: storage.block
          matchExpressions:
            name: {op: InRegexp, value: ["^(nvme|sd|vd)"]}
            rotational: {op: In, value: ["0"]}
  tasks:
    - name: Gather the node's features
      kubenode.provision.node_features:

    - name: Pull more images at once on disks that do not rotate
      ansible.builtin.set_fact:
        kubelet_max_parallel_image_pulls: "{{ 8 if node_has_fast_disk else 2 }}"
      vars:
        node_has_fast_disk: "{{ ansible_facts.node_features is kubenode.provision.matches_rule(fast_disk) }}"

    - name: Group the nodes by CPU vendor
      ansible.builtin.group_by:
        key: cpu_{{ ansible_facts.node_features.labels['feature.node.kubernetes.io/cpu-model.vendor_id'] | lower }}
      changed_when: false

- name: Provision the nodes
  ansible.builtin.import_playbook: kubenode.provision.site
