---
# Plausible values of every part, alone and in pairs. test_values.py takes them all through the same steps.
# `cri` is short for containerd's table io.containerd.grpc.v1.cri, and `handlers` for the runtimes in that.
# `prepare` runs on the node first and `clear` afterwards. `containerd` and `needs` are what the node must have.
# The lab's registry is at port 5000, a web page at 5002, and 5003 redirects to that page.
refused:
  runc on cgroupfs:
    handlers: {runc: {options: {SystemdCgroup: false}}}
    says: but the running kubelet has systemd
  a new handler on cgroupfs:
    handlers: {gpu: {runtime_type: io.containerd.runc.v2, options: {SystemdCgroup: false}}}
    says: but the running kubelet has systemd
  the kubelet and runc on cgroupfs together:
    set: {kubelet_config_extra_args: {cgroupDriver: cgroupfs}}
    handlers: {runc: {options: {SystemdCgroup: false}}}
    says: drain it and stop its kubelet first
  no CRI where no test pod can run:
    set: {node_runtime_config: {disabled_plugins: [io.containerd.grpc.v1.cri]}, kubelet_verify_pod: false}
    says: could start no pod
  no image service:
    set: {node_runtime_config: {disabled_plugins: [io.containerd.cri.v1.images]}}
    says: could start no pod
  the old switch for systemd's cgroups:
    cri: {systemd_cgroup: true}
    says: which containerd 2 has dropped
  a list of folders for mirrors:
    cri: {registry: {config_path: "/etc/a:/etc/b"}}
    says: reads no list
  two limits on downloads:
    set: {image_pulls_max_downloads: 12}
    cri: {max_concurrent_downloads: 5}
    says: Remove one of them
  a mirror that is a web page:
    set: {image_pulls_mirrors: {far.invalid: ["http://127.0.0.1:5002/harbor"]}}
    says: answers for an image with text/html
  a silent mirror as the only way:
    set: {image_pulls_mirrors: {_default: ["http://127.0.0.1:5009"]}, image_pulls_fallback: false}
    says: does not answer this node
  veth blocked:
    set: {node_tuning_blocked_modules: [veth]}
    says: the pod network of /etc/cni/net.d/10-lab.conflist needs it
  overlay blocked among the CIS benchmark's:
    set: {node_tuning_blocked_modules: [cramfs, overlay, udf]}
    says: the container runtime needs it
  what the bridge depends on blocked:
    set: {node_tuning_blocked_modules: [llc]}
    says: depends on it
  a file system of fstab blocked:
    set: {node_tuning_blocked_modules: [xfs]}
    prepare: echo '/dev/sdz /data xfs noauto,x-systemd.automount 0 0' >> /etc/fstab
    clear: sed -i /sdz/d /etc/fstab
    says: /etc/fstab needs it for /data
  a huge table of connections:
    set: {node_tuning_module_options: {nf_conntrack: {hashsize: 134217728}}}
    says: would take 1024Mi
  a tiny table of connections:
    set: {node_tuning_module_options: {nf_conntrack: {hashsize: 1024}}}
    says: nf_conntrack_max is 8192
  two sizes for that table:
    set:
      node_tuning_module_options: {nf_conntrack: {hashsize: 32768}}
      node_tuning_sysctls: {net.netfilter.nf_conntrack_buckets: 16384}
    says: They are one value of the kernel
  a huge table for IPVS:
    set: {node_tuning_module_options: {ip_vs: {conn_tab_bits: 27}}}
    says: over a quarter of this node's memory
  swap that a script turns on:
    set: {swap_others: disable, kubelet_fail_swap_on: true}
    prepare: head -c 16M /dev/zero > /srv/swap; chmod 600 /srv/swap; mkswap /srv/swap; swapon /srv/swap
    clear: swapoff /srv/swap; rm /srv/swap
    says: run `swapoff /srv/swap`
  swap beside a kubelet that fails on it:
    set: {swap_size: 32M, kubelet_fail_swap_on: true}
    says: failSwapOn
  strict overcommit:
    set: {node_tuning_sysctls: {vm.overcommit_memory: 2}}
    says: a kubelet sets it to 1
  containerd's metrics on the kubelet's port:
    set: {node_runtime_config: {metrics: {address: "127.0.0.1:10248"}}}
    says: Give one of them a free port
  the worker's metrics on the kubelet's port:
    set: {nfd_worker_metrics_port: 10250}
    says: which the kubelet listens on
  a label that is the kubelet's:
    set: {feature_files: {name: {labels: {kubernetes.io/hostname: other}}}}
    says: kubernetes.io/hostname
  a harmful sysctl as a kernel argument:
    set: {node_boot_kernel_args: [sysctl.vm.min_free_kbytes=9999999], kubenode_reboot: needed}
    needs: [boot-loader]
    says: would take
  the network card's driver kept out:
    set: {node_boot_kernel_args: [module_blacklist=virtio_net], kubenode_reboot: needed}
    needs: [boot-loader]
    says: lab.conf loads it at boot

undone:
  the native snapshotter:
    cri: {containerd: {snapshotter: native}}
    says: cannot pull and unpack an image
  no differ:
    set: {node_runtime_config: {disabled_plugins: [io.containerd.transfer.v1.local]}}
    says: containerd
  a timeout with no unit:
    cri: {image_pull_progress_timeout: "300"}
    says: containerd
  a handler whose program is no runtime:
    handlers: {gpu: {runtime_type: io.containerd.runc.v2, options: {BinaryName: /usr/bin/false}}}
    says: cannot start a sandbox with the handler gpu
  a handler whose shim is no shim:
    handlers: {wasm: {runtime_type: /usr/bin/false}}
    says: cannot start a sandbox with the handler wasm
  a handler with a missing base spec:
    handlers: {tight: {runtime_type: io.containerd.runc.v2, base_runtime_spec: /etc/containerd/spec.json}}
    says: containerd stopped right after it started
  a good handler beside a sysctl that stops it:
    set: {node_tuning_sysctls: {user.max_mnt_namespaces: 0}, kubelet_verify_pod: false}
    handlers: {gpu: {runtime_type: io.containerd.runc.v2}}
    says: cannot start a sandbox with the handler gpu
  a mirror that redirects to a web page:
    set: {image_pulls_mirrors: {far.invalid: ["http://127.0.0.1:5003"]}}
    says: does not get through with the mirror
  a pause image that does not exist where no test pod can run:
    set: {kubelet_verify_pod: false}
    cri: {sandbox_image: "127.0.0.1:5000/missing-1:1"}
    says: cannot start a sandbox with the handler runc

# The values of one group share a node and its reboot.
kept:
  a site with no way out:
    values:
      - set: {image_pulls_mirrors: {_default: ["http://127.0.0.1:5000"]}, image_pulls_fallback: false}
      - set: {image_pulls_preload: ["far.invalid/preloaded-1:1"]}
      - set: {kubelet_max_parallel_image_pulls: 4}
      - cri: {registry: {config_path: /etc/containerd/mirrors.d}}
      - handlers: {crun: {runtime_type: io.containerd.runc.v2, runtime_root: "", options: {BinaryName: runc}}}
      - set: {node_tuning_module_options: {nf_conntrack: {hashsize: 32768}}}
      - set: {feature_files: {site: {labels: {example.com/air-gapped: true}}}}
  the CIS benchmarks:
    prepare: modprobe --all rds_tcp tipc
    values:
      - set:
          node_tuning_blocked_modules:
            [cramfs, freevxfs, hfs, hfsplus, jffs2, squashfs, udf, usb-storage, dccp, rds, rds_tcp, sctp, tipc, afs, ceph,
             cifs, exfat, ext, fat, vfat, fscache, fuse, gfs2, nfs_common, nfsd, smbfs_common, firewire-core, atm, can]
      - set: {node_tuning_sysctls: {kernel.randomize_va_space: 2, fs.suid_dumpable: 0, net.ipv4.conf.all.rp_filter: 1}}
      - set: {node_tuning_sysctls: {net.ipv4.conf.veth*.accept_redirects: 0}}
      - set: {kubelet_config_extra_args: {protectKernelDefaults: true, seccompDefault: true}}
      - set: {kubelet_pod_pids_limit: 4096}
      - set: {node_admin_labels: {node-restriction.kubernetes.io/hardened: "true"}}
  a busy worker with swap:
    values:
      - set: {swap_size: 64M}
      - set: {kubelet_reservation: eks, kubelet_config_extra_args: {maxPods: 20}}
      - set: {node_tuning_limits: true}
      - set: {node_tuning_module_options: {nf_conntrack: {hashsize: 1024}}}
      - set: {node_tuning_sysctls: {net.netfilter.nf_conntrack_max: 131072}}
      - set: {node_runtime_config: {oom_score: -999, metrics: {address: "127.0.0.1:1338"}}}
      - cri: {containerd: {discard_unpacked_layers: true}}
      - set: {nfd_worker_metrics_port: 9101}
  containerd 1 with another default handler:
    containerd: "1.7"
    values:
      - cri: {containerd: {default_runtime_name: nvidia}}
      - handlers: {nvidia: {runtime_type: io.containerd.runc.v2, options: {BinaryName: /usr/sbin/runc}}}
      - cri: {registry: {config_path: /etc/containerd/certs.d}, max_container_log_line_size: -1}
      - set: {image_pulls_logins: {"127.0.0.1:5000": {username: slow, password: secret}}}
      - set: {image_pulls_max_downloads: 10}
      - set: {swap_size: 64M, swap_backend: zram}
  the native snapshotter where containerd pulls by itself:
    values:
      - cri: {containerd: {snapshotter: native}}
      - set: {node_runtime_config: {plugins: {io.containerd.cri.v1.images: {use_local_image_pull: true}}}}
  kernel arguments:
    needs: [boot-loader]
    drains: true
    values:
      - set: {node_boot_kernel_args: [sysctl.vm.swappiness=1, module_blacklist=dccp], kubenode_reboot: needed}
      - set: {node_tuning_blocked_modules: [dccp], node_tuning_sysctls: {vm.swappiness: 1}}
