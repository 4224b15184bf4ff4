---
# Plausible mistakes in sysctls, modules and huge pages. Each key of `set` is the variable node_tuning_KEY.
# `needs` is what the node must have, as tests/lab/systems.py names it.
refused:
  - {set: {sysctls: {vm.min_free_kbytes: 2097152}}, says: would take 2048Mi}
  - {set: {sysctls: {vm.min_free_kbytes: 1048576}}, says: would take 1024Mi}
  - {set: {sysctls: {vm.admin_reserve_kbytes: 8388608}}, says: would take 8192Mi}
  - {set: {sysctls: {vm.watermark_scale_factor: 3000}}, says: of memory free}
  - {set: {sysctls: {vm.overcommit_memory: 2}}, says: a kubelet sets it to 1}
  - {set: {sysctls: {vm.panic_on_oom: 1}}, says: a kubelet sets it to 0}
  - {set: {sysctls: {vm.max_map_count: 262}}, says: at least 65530}
  - {set: {sysctls: {vm.max_map_cuont: 262144}}, says: "Did you mean vm.max_map_count?"}
  - {set: {sysctls: {vm.swappiness: low}}, says: Give a whole number}
  - {set: {sysctls: {vm.drop_caches: 3}}, says: is no setting}
  - {set: {sysctls: {kernel.modules_disabled: 1}}, says: no pod would get one}
  - {set: {sysctls: {kernel.modprobe: /bin/false}}, says: no pod would get one}
  - {set: {sysctls: {kernel.hostname: worker-7}}, says: take this node for another}
  - {set: {sysctls: {kernel.pid_max: 4194}}, says: at least 32768}
  - {set: {sysctls: {kernel.threads-max: 200}}, says: at least 4096}
  - {set: {sysctls: {fs.file-max: 1024}}, says: at least 65535}
  - {set: {sysctls: {fs.nr_open: 65536}}, says: at least 1048576}
  - {set: {sysctls: {fs.inotify.max_user_instances: 8}}, says: at least 128}
  - {set: {sysctls: {user.max_inotify_watches: 0}}, says: at least 8192}
  - {set: {sysctls: {net.ipv4.ip_forward: 0}}, says: cut pods off}
  - {set: {sysctls: {net.ipv4.conf.default.forwarding: 0}}, says: cut pods off}
  - {set: {sysctls: {net.ipv4.conf.eth0.forwarding: 0}}, says: cut pods off}
  - {set: {sysctls: {net.ipv4.ip_local_reserved_ports: 30000-65535}}, says: would leave 0 ports}
  - {set: {sysctls: {net.ipv4.ip_local_port_range: 32768 32769}}, says: would leave 2 ports}
  - {set: {sysctls: {net.bridge.bridge-nf-call-iptables: 1}}, says: only while the module br_netfilter is loaded}
  - {set: {modules: [nf_conntrack], sysctls: {net.netfilter.nf_conntrack_max: 256}}, says: at least 16384}
  - {set: {modules: [br_netfiltr]}, says: "Did you mean br_netfilter?"}
  - {set: {modules: [nf_conntrack_ipv4]}, says: has no module nf_conntrack_ipv4}
  - {set: {hugepages: {2Mi: 5000}}, says: Ask for fewer, needs: [huge-pages]}
  - {set: {hugepages: {4Mi: 1}}, says: does not offer. Use 2Mi, needs: [huge-pages]}
undone:
  - {set: {sysctls: {user.max_net_namespaces: 0}}, says: cannot start a new pod with its own network}
  - {set: {sysctls: {user.max_mnt_namespaces: 0}}, says: cannot start a new pod}
  - {set: {sysctls: {net.ipv4.conf.all.arp_ignore: 8}}, says: cannot reach the cluster's Service address}
  - {set: {sysctls: {net.ipv4.tcp_congestion_control: brr}}, says: was to be brr}
  - {set: {sysctls: {vm.dirty_ratio: 500}}, says: was to be 500}
kept:
  - set: {sysctls: {kernel.kexec_load_disabled: 1, kernel.yama.ptrace_scope: 3, kernel.unprivileged_bpf_disabled: 1}}
    needs: [debians-kernel]
  - {set: {sysctls: {net.ipv6.conf.all.disable_ipv6: 1, net.ipv6.conf.default.disable_ipv6: 1}}}
  - {set: {sysctls: {user.max_user_namespaces: 0}}}
  - {set: {sysctls: {vm.min_free_kbytes: 262144}}}
  - {set: {modules: [br_netfilter], sysctls: {net.bridge.bridge-nf-call-iptables: 0}}, needs: [packet-filter]}
  - {set: {hugepages: {2Mi: 256}}, needs: [huge-pages]}
