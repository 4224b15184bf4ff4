"""The audit's survey hides the kernel arguments that a capture hides."""

from unittest.mock import Mock

import pytest

from plugins.module_utils.audit import survey


@pytest.mark.parametrize("name", ["wifi.psk", "disk.pass", "disk.passphrase", "agent.credential", "agent.token"])
def test_a_secret_kernel_argument_is_hidden(monkeypatch, name):
    monkeypatch.setattr(survey.proc, "kernel_arguments", lambda _root: [f"{name}=hunter2", "iommu=pt"])
    assert survey._kernel_arguments(Mock()) == {name: survey.HIDDEN, "iommu": "iommu=pt"}
