"""Tests beside stock NFD's own programs, which you build or download: make peers NFD=FOLDER."""

import os
from pathlib import Path

import pytest

from api.conftest import *  # noqa: F403
from lab.nfd import start_master


@pytest.fixture(scope="session")
def stock():
    return Path(os.environ["KUBENODE_NFD"]).absolute()


@pytest.fixture
def master(stock, control_plane, nfd_api):
    process = start_master(stock / "nfd-master", control_plane)
    yield process
    process.kill()


@pytest.fixture(autouse=True)
def first_label(node):
    """Give the Node a label, as a real Node has its kubelet's.

    A stock master cannot add labels to a Node that has none.
    """
    node.set_labels({"example.com/end": ""})
