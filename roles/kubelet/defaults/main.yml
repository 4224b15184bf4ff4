---
# The settings have no defaults: they share their names with Kubespray's, and unset means "leave alone".
kubelet_state: present
kubelet_layout: auto
kubelet_verify_timeout: 120
