from lab.root_folder import KUBELET_CONFIG

SWAP = "feature.node.kubernetes.io/memory-swap"
BEHAVIOR = f"{SWAP}.behavior"


def test_both_labels_follow_swap_and_kubelet_restarts(machine, node, worker, settle):
    machine.start_kubelet()
    worker.start()
    settle()
    assert not {SWAP, BEHAVIOR} & set(node.labels())
    machine.set_swap("/swap")
    node.expect({SWAP: "true", BEHAVIOR: "NoSwap"})
    machine.set_kubelet_config(memorySwap={"swapBehavior": "LimitedSwap"})
    machine.start_kubelet(pid=101)
    node.expect({SWAP: "true", BEHAVIOR: "LimitedSwap"})
    machine.set_swap()
    node.expect({SWAP: None, BEHAVIOR: None})


def test_with_no_kubelet_config_the_behaviour_is_left_out_and_the_reason_given_once(machine, node, worker, settle):
    machine.at(KUBELET_CONFIG).unlink()
    machine.set_swap("/swap")
    worker.start()
    for _ in range(3):
        settle()
    assert (node.labels()[SWAP], node.labels().get(BEHAVIOR)) == ("true", None)
    assert (
        worker.log().count(f"memory-swap.behavior is left out. Cannot read the kubelet's config {KUBELET_CONFIG}") == 1
    )
