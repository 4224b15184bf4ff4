"""Wait for the Node to show what was written in label files."""

from __future__ import annotations

from typing import Collection, Mapping

from ....api.kubeconfig import Kubeconfig
from ....api.node import NodeApi
from ....host.errors import ChangeError, ProvisionError
from ....host.root import Root
from ....host.waiting import until_no_fault
from ...labels.collector import collect
from ..config import config_file


class Expected:
    def __init__(
        self, credentials: Kubeconfig, files: Mapping[str, Mapping[str, str]], dropped: Collection[str]
    ) -> None:
        """Take what the Node is expected to show.

        `files` gives the labels of each file by its path. `dropped` are the labels that were taken out of a file.
        """
        self._credentials = credentials
        self._files = files
        self._dropped = dropped
        self._labels = {name: value for labels in files.values() for name, value in labels.items()}

    def is_shown(self) -> bool:
        try:
            return not self._faults(NodeApi(self._credentials), set(self._dropped))
        except ProvisionError:
            return False

    def wait(self, root: Root, folder: str, timeout: float) -> None:
        try:
            self._wait(self._gone(root, folder), timeout)
        except ProvisionError as error:
            raise ChangeError(f"{error} The label files were written.") from None

    def _gone(self, root: Root, folder: str) -> set[str]:
        """Return the dropped labels that nothing else gives.

        Refuse a label that is overridden, since it would never come.
        """
        report = collect(root, config_file.installed(root).labels, features_dir=folder)
        for path, labels in self._files.items():
            for name, value in labels.items():
                winner = report.labels.get(name)
                if winner and winner.value != value:
                    raise ProvisionError(
                        f"{name}={value} in {path} will not reach the Node, because "
                        f"{winner.origin} overrides it with {winner.value}. Remove it from one of them."
                    )
        return set(self._dropped) - set(report.labels)

    def _wait(self, gone: set[str], timeout: float) -> None:
        api = NodeApi(self._credentials)
        # Most labels come within milliseconds. After a second, the API server is asked less often.
        faults = until_no_fault(lambda: self._faults(api, gone), min(timeout, 1), 0.02)
        faults = faults and until_no_fault(lambda: self._faults(api, gone), timeout - 1)
        if faults:
            raise ProvisionError(
                f"After {timeout:g} s the Node {api.name} does not match the files. "
                f"{' '.join(faults)} Check that the worker runs, and see `kubenode-nfd-worker status`."
            )

    def _faults(self, api: NodeApi, gone: set[str]) -> list[str]:
        try:
            node = api.metadata()
        except ProvisionError as error:
            return [str(error)]
        missing = [f"{name}={value}" for name, value in self._labels.items() if node.labels.get(name) != value]
        left = sorted(gone & (node.ours | node.masters))
        faults = [f"It lacks {', '.join(missing)}."] if missing else []
        return faults + ([f"It still has {', '.join(left)}."] if left else [])
