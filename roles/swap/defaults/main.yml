---
swap_size: null
swap_backend: file
swap_directory: /var/lib/kubenode
swap_device: null
swap_encrypt: false
swap_priority: null
swap_swappiness: null
swap_protect_system: false
swap_system_io_latency: null
swap_state: present
