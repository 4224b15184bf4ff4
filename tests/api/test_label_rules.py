from hypothesis import example, given
from hypothesis import strategies as st

from plugins.module_utils.api.client import ApiError
from plugins.module_utils.api.node import NodeApi
from plugins.module_utils.api.prefix import full_name
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet.layout import kubeconfig
from plugins.module_utils.nfd.labels.names import problem

WORDS = st.text("aZ0-_.", max_size=4) | st.text("aZ0-_./ é\n", max_size=3) | st.sampled_from(["a" * 63, "a" * 64])
DOMAINS = ["example.com", "k8s.io", "a.k8s.io", "kubernetes.io", "xkubernetes.io", "a.feature.node.kubernetes.io"]
PREFIXES = st.just("") | (st.sampled_from([*DOMAINS, "a" * 253, "a" * 254]) | WORDS).map("{}/".format)


def test_we_accept_exactly_the_labels_that_the_server_takes_from_a_kubelet(machine, node):
    api = NodeApi(kubeconfig(Root(str(machine.path))))
    seen = api.metadata()

    @given(PREFIXES, WORDS, WORDS)
    @example("", "a", "")
    @example("", "a\n", "a")
    @example("profile.node.kubernetes.io/", "a", "a" * 63)
    @example("node-role.kubernetes.io/", "a", "a")
    def check(prefix, word, value):
        try:
            api.apply_labels(seen, {full_name(prefix + word): value})
            status = 200
        except ApiError as error:
            status = error.status
        assert status in ((403, 422) if problem(prefix + word, value) else (200,))

    check()
