from lab.node import FEATURES_DIR
from lab.root_folder import KUBELET_CONFIG
from plugins.module_utils.host import lock
from plugins.module_utils.host.root import Root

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


def test_swap_that_a_change_turns_on_and_undoes_is_never_published(machine, node, worker, settle):
    worker.start("--config", machine.write("/fast.conf", "core: {sleepInterval: 1s}"))
    settle()
    with lock.changing(Root(str(machine.path))):
        machine.set_swap("/swap")
        # The worker says this once in a rescan, which shows that one has run.
        for count in (1, 2):
            machine.write(f"{FEATURES_DIR}/open-{count}", "").chmod(0o666)
            worker.wait_for_log("Others than root can write", count)
        settle()
        assert SWAP not in node.labels()
    node.expect({SWAP: "true"})


def test_a_worker_that_is_started_by_a_change_publishes_everything(machine, node, worker):
    machine.set_swap("/swap")
    with lock.changing(Root(str(machine.path))):
        worker.start()
        node.expect({SWAP: "true", "feature.node.kubernetes.io/kernel-version.major": "6"})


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
