---
argument_specs:
  main:
    short_description: Set kernel arguments, which are tried for a single boot first
    description:
      - Drains the node, boots it once with the arguments, verifies it, and only then makes them lasting.
      - A node whose trial fails comes back by itself on its old arguments. A change needs C(kubenode_reboot=needed).
    author: The kubenode.provision project
    examples: |
      - name: Turn the IOMMU on
        ansible.builtin.import_role:
          name: kubenode.provision.node_boot
        vars:
          node_boot_kernel_args: [intel_iommu=on, iommu=pt]
          kubenode_reboot: needed
    options:
      node_boot_kernel_args:
        description: Arguments for the end of the kernel's command line, in this order.
        type: list
        elements: str
      node_boot_removed_kernel_args:
        description: Arguments of the installer's to take away. A name alone stands for all its values.
        type: list
        elements: str
      node_boot_state:
        description: V(absent) removes our arguments and restores the installer's, which takes a reboot too.
        type: str
        choices: [present, absent]
        default: present
