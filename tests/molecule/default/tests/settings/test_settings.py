"""These run before and after the reboot."""

SWAP_FILE = "/var/lib/kubenode/swapfile.512M"


def test_the_running_kubelet_has_the_settings(node):
    config = node.configz()
    assert (config["maxParallelImagePulls"], config["serializeImagePulls"]) == (5, False)
    assert (config["failSwapOn"], config["memorySwap"]) == (False, {"swapBehavior": "LimitedSwap"})


def test_the_swap_file_is_on_and_private(host):
    assert host.check_output("swapon --show=NAME --noheadings") == SWAP_FILE
    assert (host.file(SWAP_FILE).size, host.file(SWAP_FILE).mode) == (512 * 2**20, 0o600)


def test_a_new_burstable_pod_gets_its_share_of_swap(start_pod, lab, node):
    memory = int(lab.admin.node(node.name)["status"]["capacity"]["memory"].removesuffix("Ki")) * 1024
    assert abs(start_pod()() - 64 * 2**20 / memory * 512 * 2**20) < 2**20


def test_the_node_has_its_labels(lab, node, host, wait_for_swap_labels):
    wait_for_swap_labels("true", "LimitedSwap")
    assert lab.admin.labels(node.name).items() >= {
        ("example.com/rack", "r12"),
        ("feature.node.kubernetes.io/configuration-complete", "true"),
        ("feature.node.kubernetes.io/kernel-version.full", host.check_output("uname -r").replace("+", "_")),
        ("feature.node.kubernetes.io/system-os_release.ID", "debian"),
        ("feature.node.kubernetes.io/pci-0380_1234.present", "true"),
        ("feature.node.kubernetes.io/storage-nonrotationaldisk", "true"),
        ("feature.node.kubernetes.io/cpu-cpuid.X86_64_V2", "true"),
        ("kubernetes.io/hostname", node.name),
    }
