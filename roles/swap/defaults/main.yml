---
swap_size: null
swap_backend: file
swap_state: present
