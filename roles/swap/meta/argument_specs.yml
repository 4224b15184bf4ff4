---
argument_specs:
  main:
    short_description: Provide swap that the kubelet accepts
    description:
      - Makes swap that comes on at each boot, and restarts the kubelet so that it sees it.
      - The kubelet's C(failSwapOn) and C(LimitedSwap) follow, unless you set them.
    author: The kubenode.provision project
    examples: |
      - name: Provide compressed swap in memory
        ansible.builtin.import_role:
          name: kubenode.provision.swap
        vars:
          swap_backend: zram
          swap_size: 25%
    options:
      swap_size:
        description: A size such as V(512M) or V(4G), or a share of memory such as V(50%). Unset leaves swap as it is.
        type: raw
      swap_backend:
        description: What holds the swap.
        type: str
        choices: [file, zram, device]
        default: file
      swap_directory:
        description: The folder of the swap file, on ext4, XFS or btrfs.
        type: str
        default: /var/lib/kubenode
      swap_device:
        description: The empty disk or partition for the backend V(device), which is used whole.
        type: str
      swap_encrypt:
        description:
          - Encrypt a file or device, with a new random key at each boot.
          - Unset, it is encrypted if the kernel cannot keep Secret volumes out of swap, or if it is encrypted already.
        type: bool
      swap_priority:
        description: From 0 to 32767. The kernel fills swap of a higher priority first.
        type: int
      swap_swappiness:
        description: The kernel's C(vm.swappiness), from 0 to 200.
        type: int
      swap_tune:
        description:
          - While the node has swap, set the kernel's watermarks and the kubelet's threshold so that pods swap before they are evicted.
          - Unset, it is on while the node has swap of ours.
        type: bool
      swap_others:
        description:
          - What becomes of swap that others have set up. While it is unset, ours is not added beside any.
          - V(disable) turns it off, now and at each boot, whatever C(swap_state) is. Without V(disable), it comes back.
        type: str
        choices: [keep, disable, null]
      swap_protect_system:
        description: Keep the daemons of C(system.slice) out of swap.
        type: bool
        default: false
      swap_system_io_latency:
        description: A target such as V(50ms), by which those daemons come first on the disk of C(/var/lib).
        type: str
      swap_state:
        description: V(absent) turns our swap off and deletes it.
        type: str
        choices: [present, absent]
        default: present
