"""Pulling images ahead of their pods, and pinning them against the kubelet's garbage collection."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from functools import partial
from typing import Sequence

from ..engine.actions import Action, Command, command
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host.commands import Runner
from ..host.disk import Disk
from ..host.errors import ProvisionError
from ..host.root import Root
from ..host.waiting import until
from ..runtime.settings import CRI, IMAGES, Runtime

_PIN = "io.cri-containerd.pinned"
_FIRST_TO_PIN = (1, 6, 22)
_MARGIN = 0.02
"""The share of the disk that stays free above the eviction threshold."""
_LONGEST_PULL = 3600
# $1 is the image and the rest is ctr. The CRI plugin gives each image a second name, which must go with its last.
_REMOVE = """image=$1; shift
listed=$("$@" images list "name==\\"$image\\"") || exit
digest=$(echo "$listed" | grep -o ' sha256:[0-9a-f]*' | cut -c2-)
[ -n "$digest" ] || exit 0
others=$("$@" images list --quiet "target.digest==$digest" | grep -vxF -- "$image")
echo "$others" | grep -q / && others=
"$@" images delete --sync "$image" $others"""


class Images:
    def __init__(self, root: Root, run: Runner, runtime: Runtime) -> None:
        self._root = root
        self._run = run
        self._runtime = runtime
        program = os.path.join(os.path.dirname(runtime.program), "ctr")
        if not os.path.exists(program):
            raise ProvisionError(f"image_pulls_preload needs {program}, which comes with containerd. Install it.")
        self._ctr = (program, f"--address={runtime.socket}", "--namespace=k8s.io")
        self.present = set(run(*self._ctr, "images", "list", "--quiet").split())
        self.pinned = set(run(*self._ctr, "images", "list", "--quiet", f'labels."{_PIN}"==pinned').split())

    def can_pin(self) -> bool:
        found = re.search(r" v?(\d+)\.(\d+)\.(\d+)", self._run(self._runtime.program, "--version"))
        return not found or tuple(map(int, found.groups())) >= _FIRST_TO_PIN

    def least_room(self) -> int:
        """Return the bytes that must be free, above the eviction threshold, for a pull to go on."""
        return int(_MARGIN * Disk.of(self._root, self._runtime.image_folder).size)

    def pinning(self, image: str, is_pinned: bool) -> Action:
        states = ("not pinned", "pinned") if is_pinned else ("pinned", "not pinned")
        undo = self._once_containerd_runs(*self._labelling(image, not is_pinned))
        change = Change(f"image {image}", *states).reverted(not is_pinned)
        return Action(partial(self._run, *self._labelling(image, is_pinned)), [undo], change)

    def pulling(self, image: str, hosts_folder: str, thresholds: Sequence[object]) -> Action:
        """Pull and pin an image. `thresholds` are the amounts of free disk space below which pods are evicted."""

        def apply() -> None:
            self._pull(image, hosts_folder, thresholds)
            self._run(*self._labelling(image, True))

        undo = self._once_containerd_runs("sh", "-c", _REMOVE, "remove", image, *self._ctr)
        return Action(apply, [undo], Change(f"image {image}", "absent", "pulled and pinned"), stage=Stage.DOWNLOADS)

    def _labelling(self, image: str, is_pinned: bool) -> tuple[str, ...]:
        return (*self._ctr, "images", "label", image, f"{_PIN}={'pinned' if is_pinned else ''}")

    def _once_containerd_runs(self, *words: str) -> Command:
        """Run a command now, or else once containerd runs. After a power cut, the undo comes before that."""
        later = ("systemd-run", "--quiet", "--collect", "--no-block", f"--property=After={self._runtime.unit}")
        # systemd would expand the variables of a script.
        deferred = shlex.join([*later, *(word.replace("$", "$$") for word in words)])
        return command("sh", "-c", f"{shlex.join(words)} || {deferred}", may_fail=True)

    def _pull(self, image: str, hosts_folder: str, thresholds: Sequence[object]) -> None:
        values = self._runtime.values
        snapshotter = values.get(f"{IMAGES}.snapshotter") or values.get(f"{CRI}.containerd.snapshotter", "")
        options = [f"--hosts-dir={hosts_folder}", f"--snapshotter={snapshotter}"]
        if f"{IMAGES}.snapshotter" in values:
            # Otherwise containerd 2 does the pull itself, within the limit that pods' pulls share.
            options.append("--local")
        earlier_leases = self._leases_of_pulls()
        with tempfile.TemporaryFile() as complaints:
            words = [*self._ctr, "images", "pull", *options, image]
            pull = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=complaints, env=self._proxies())

            def has_ended() -> bool:
                self._check_room(image, thresholds)
                return pull.poll() is not None

            try:
                if not until(has_ended, _LONGEST_PULL, 0.1):
                    raise ProvisionError(f"{image} was not pulled within an hour. Check its registry.")
            except ProvisionError:
                pull.kill()
                pull.wait()
                # Its lease would keep what it has written for a day.
                for lease in self._leases_of_pulls() - earlier_leases:
                    self._run(*self._ctr, "leases", "delete", "--sync", lease)
                raise
            complaints.seek(0)
            reason = complaints.read().decode("utf-8", "replace").rpartition("ctr: ")[2].strip()
        if pull.returncode:
            # A registry may redirect to a signed address.
            reason = re.sub(r"\?[^\s\"]+", "", reason)
            raise ProvisionError(f"{image} cannot be pulled: {reason}. Check its name, and that it needs no login.")
        self._check_room(image, thresholds)

    def _leases_of_pulls(self) -> set[str]:
        return set(self._run(*self._ctr, "leases", "list", "--quiet", 'labels."containerd.io/gc.expire"').split())

    def _proxies(self) -> dict[str, str]:
        variables = (each.partition("=") for each in self._root.read(f"/proc/{self._runtime.pid}/environ").split("\0"))
        return {name: value for name, dummy, value in variables if name.lower().endswith("_proxy")}

    def _check_room(self, image: str, thresholds: Sequence[object]) -> None:
        folder = self._runtime.image_folder
        if Disk.of(self._root, folder).room_above(thresholds) < self.least_room():
            raise ProvisionError(
                f"{image} would leave less than {_MARGIN:.0%} of the disk of {folder} above the threshold at which the "
                "kubelet evicts pods. Preload fewer images, or free some space."
            )
