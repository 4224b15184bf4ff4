---
# Run this again after an upgrade of the kubelet, which may write its files anew.
- name: Let only root read the kubelet's units, config and credentials
  hosts: "{{ kubenode_hosts | default('all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Find the kubelet's units and their drop-ins
      ansible.builtin.find:
        paths:
          - /etc/systemd/system
          - /etc/systemd/system/kubelet.service.d
          - /usr/lib/systemd/system
          - /usr/lib/systemd/system/kubelet.service.d
        patterns: [kubelet.service, "*.conf"]
      register: units

    - name: Find its config and credentials
      ansible.builtin.find:
        paths: [/etc/kubernetes, /var/lib/kubelet]
        patterns: [kubelet.conf, kubelet-config.yaml, config.yaml]
      register: configs

    - name: Give them to root alone
      ansible.builtin.file:
        path: "{{ item }}"
        owner: root
        group: root
        mode: "0600"
      loop: "{{ (units.files + configs.files) | map(attribute='path') }}"
