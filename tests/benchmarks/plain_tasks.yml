---
# The README's job as one would write it by hand, as the baseline of `site`. The node has the job's files already.
- name: Do the same job with plain tasks
  hosts: all
  gather_facts: false
  become: true
  tasks:
    - name: Make the folders
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        mode: "0755"
      loop: [/etc/kubenode/kubelet.conf.d, /etc/kubernetes/node-feature-discovery/features.d]

    - name: Write the kubelet's config
      ansible.builtin.template:
        src: files/config
        dest: /etc/kubenode/kubelet.conf.d/90-kubenode.conf
        mode: "0600"

    - name: Make the swap file
      ansible.builtin.command:
        cmd: mkswap /var/lib/kubenode/swapfile.512M
        creates: /var/lib/kubenode/swapfile.512M

    - name: Copy the units, the worker, its config and the label file
      ansible.builtin.copy:
        src: "files/{{ item | basename }}"
        dest: "{{ item }}"
        mode: "{{ '0755' if '/bin/' in item else '0644' }}"
      loop: "{{ copied }}"

    - name: Start the swap and the worker
      ansible.builtin.systemd_service:
        name: "{{ item }}"
        state: started
        enabled: true
      loop: [var-lib-kubenode-swapfile.512M.swap, kubenode-nfd-worker.service]
