---
argument_specs:
  main:
    short_description: Make image pulls run in parallel, through mirrors, or ahead of their pods
    description:
      - Sets containerd in files of our own, and restarts it only if it must. Containers keep running.
      - With none of these variables and no C(kubelet_max_parallel_image_pulls), it changes nothing.
    author: The kubenode.provision project
    examples: |
      - name: Pull through a mirror, and keep one image on the node
        ansible.builtin.import_role:
          name: kubenode.provision.image_pulls
        vars:
          image_pulls_mirrors: {docker.io: [https://mirror.example.com]}
          image_pulls_preload: [nginx:1.29]
    options:
      image_pulls_max_downloads:
        description:
          - How many layers containerd downloads at once. From containerd 2.1 on, that limit is for the whole node.
          - V(auto) raises it where it would hold C(kubelet_max_parallel_image_pulls) back, and a number sets it.
          - V(unmanaged) leaves it, and the kubelet's C(registryPullQPS) and C(registryBurst), as they are.
        type: raw
        default: auto
      image_pulls_mirrors:
        description:
          - For each registry, or V(_default) for all others, a list of mirrors to try before it.
          - A mirror is an address, or a mapping with C(url), C(ca), C(client), C(header), C(skip_verify), C(override_path),
            C(capabilities) and C(trusted).
        type: dict
      image_pulls_fallback:
        description: Whether a registry is asked itself when its mirrors fail. Set it to V(false) at an air-gapped site.
        type: bool
        default: true
      image_pulls_logins:
        description: For the host of a registry or mirror, its C(username) and C(password). They serve pods, preloads and the pause image.
        type: dict
      image_pulls_preload:
        description: Images to pull now, and to pin against garbage collection. One that leaves the list is unpinned.
        type: list
        elements: str
      image_pulls_state:
        description: V(absent) removes our settings, mirrors and logins, and unpins our images.
        type: str
        choices: [present, absent]
        default: present
