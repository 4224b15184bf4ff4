"""A key on a real kernel, and a real journal."""

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from lab.main_job import NO_POD

KEY = "net.ipv4.tcp_fastopen_key"
MARK = "5ec2e75e"
VALUE = f"{MARK}-00000001-00000002-00000003"


@pytest.mark.ci
def test_a_vaulted_key_is_live_and_only_root_can_find_it(play, node, tmp_path):
    vault = VaultLib([("default", VaultSecret(b"password"))])
    (tmp_path / "password").write_text("password")
    (tmp_path / "vault.yml").write_bytes(vault.encrypt(f"node_tuning_sysctls: {{{KEY}: {VALUE}}}"))
    options = ["--vault-id=password", "--extra-vars=@vault.yml", "--tags=node_tuning", "--diff", "-vvv"]
    outcome = play(NO_POD, *options).succeeded()
    journal = node.run("journalctl --output=verbose")
    assert MARK not in outcome.output
    assert MARK not in journal
    assert "spec=NOT_LOGGING_PARAMETER" in journal
    assert node.run(f"sysctl -n {KEY}").strip() == VALUE
    holders = node.run(f"grep -rl {MARK} /etc/sysctl.d /etc/kubenode /var/lib/kubenode -s | xargs stat -c '%a %n'")
    assert sorted(holders.splitlines()) == [
        "600 /etc/sysctl.d/zz-kubenode-tuning.conf",
        "600 /var/lib/kubenode/secrets.json",
        "600 /var/lib/kubenode/way-back.json",
    ]
