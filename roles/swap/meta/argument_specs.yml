---
argument_specs:
  main:
    short_description: Provide a swap file that the kubelet accepts
    description:
      - Makes a swap file that comes on at each boot, and restarts the kubelet so that it sees it.
      - It refuses while the kubelet has C(failSwapOn) true. Swap that others set up is left alone.
    author: The kubenode.provision project
    options:
      swap_size:
        description: A size such as V(512M) or V(4G), or a share of memory such as V(50%). Unset leaves swap as it is.
        type: raw
      swap_backend:
        description: What holds the swap.
        type: str
        choices: [file]
        default: file
      swap_state:
        description: V(absent) turns our swap off and deletes it.
        type: str
        choices: [present, absent]
        default: present
