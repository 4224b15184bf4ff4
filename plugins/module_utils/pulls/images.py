"""Pulling images ahead of their pods, and pinning them against the kubelet's garbage collection."""

from __future__ import annotations

import contextlib
import fnmatch
import json
import os
import re
import shlex
from functools import partial
from typing import Sequence

from ..engine.actions import Action, Command, command
from ..engine.changes import Change
from ..host.commands import Runner
from ..host.disk import Disk
from ..host.errors import ProvisionError
from ..host.root import Root
from ..runtime import cri
from ..runtime.settings import Runtime
from .mirror import DOCKER_HUB

_PIN = "io.cri-containerd.pinned"
FIRST_TO_PIN = (1, 6, 22)
_MARGIN = 0.02
"""The share of the disk that stays free above the eviction threshold."""
_LONGEST_PULL = 3600
# The CRI plugin also names each image by its id, and as REPOSITORY@DIGEST. Those names go with the last of its others.
# $3 lists the names of the second kind that the node had before, which stay. The rest is ctr.
_REMOVE = """image=$1 repository=$2 had=$3; shift 3
listed=$("$@" images list "name==\\"$image\\"") || exit
digest=$(echo "$listed" | grep -o ' sha256:[0-9a-f]*' | cut -c2-)
[ -n "$digest" ] || exit 0
others=$("$@" images list --quiet "target.digest==$digest" | grep -vxF -- "$image")
case " $had " in *" $repository@$digest "*) new= ;; *) new=$repository@$digest ;; esac
echo "$others" | grep -vxF -- "$new" | grep -q / && others=
"$@" images delete --sync "$image" $others"""


class Images:
    def __init__(self, root: Root, run: Runner, runtime: Runtime) -> None:
        self._root = root
        self._run = run
        self._runtime = runtime
        self._ctr = _ctr_of(runtime)
        if not os.path.exists(self._ctr[0]):
            raise ProvisionError(f"image_pulls_preload needs {self._ctr[0]}, which comes with containerd. Install it.")
        self.present = set(run(*self._ctr, "images", "list", "--quiet").split())
        self.pinned = set(run(*self._ctr, "images", "list", "--quiet", f'labels."{_PIN}"==pinned').split())

    def least_room(self) -> int:
        """Return the bytes that must be free, above the eviction threshold, for a pull to go on."""
        return int(_MARGIN * Disk.of(self._root, self._runtime.image_folder).size)

    def pinning(self, image: str, is_pinned: bool) -> Action:
        states = ("not pinned", "pinned") if is_pinned else ("pinned", "not pinned")
        undo = _once_containerd_runs(self._runtime, *self._labelling(image, not is_pinned))
        change = Change(f"image {image}", *states).reverted(not is_pinned)
        return Action(partial(self._run, *self._labelling(image, is_pinned)), [undo], change)

    def pulling(self, image: str, thresholds: Sequence[object], kubelet_folder: str) -> Action:
        """Pull and pin an image. `thresholds` are the amounts of free disk space below which pods are evicted."""

        def apply() -> None:
            login = _kubelets_login(self._root, kubelet_folder, image)
            check_room = partial(self._check_room, image, thresholds)
            said = cri.pull(self._root.path(self._runtime.socket), image, _LONGEST_PULL, login, check_room)
            if said:
                reason = said.rpartition(f'"{image}": ')[2]
                raise ProvisionError(f"{image} cannot be pulled: {reason}. Check its name, and image_pulls_logins.")
            check_room()
            self._run(*self._labelling(image, True))

        repository = re.sub(r"(:[^/@]*)?(@.*)?$", "", image)
        had = " ".join(sorted(name for name in self.present if name.startswith(f"{repository}@"))) or "none"
        undo = _once_containerd_runs(self._runtime, "sh", "-c", _REMOVE, "remove", image, repository, had, *self._ctr)
        return Action(apply, [undo], Change(f"image {image}", "absent", "pulled and pinned"))

    def _labelling(self, image: str, is_pinned: bool) -> tuple[str, ...]:
        return (*self._ctr, "images", "label", image, f"{_PIN}={'pinned' if is_pinned else ''}")

    def _check_room(self, image: str, thresholds: Sequence[object]) -> None:
        folder = self._runtime.image_folder
        if Disk.of(self._root, folder).room_above(thresholds) < self.least_room():
            raise ProvisionError(
                f"{image} would leave less than {_MARGIN:.0%} of the disk of {folder} above the threshold at which the "
                "kubelet evicts pods. Preload fewer images, or free some space."
            )


def removal_of(runtime: Runtime, which: str) -> Command:
    """Return the command that removes each image which fits a filter of ctr, if there is any."""
    listing = 'which=$1; shift; names=$("$@" images list --quiet "$which") || exit'
    script = f'{listing}; test -z "$names" || "$@" images delete $names'
    return _once_containerd_runs(runtime, "sh", "-c", script, "remove", which, *_ctr_of(runtime))


def _ctr_of(runtime: Runtime) -> tuple[str, ...]:
    return (os.path.join(os.path.dirname(runtime.program), "ctr"), f"--address={runtime.socket}", "--namespace=k8s.io")


def _once_containerd_runs(runtime: Runtime, *words: str) -> Command:
    """Run a command now, or else once containerd runs. After a power cut, the undo comes before that."""
    later = ("systemd-run", "--quiet", "--collect", "--no-block", f"--property=After={runtime.unit}")
    # systemd would expand the variables of a script.
    deferred = shlex.join([*later, *(word.replace("$", "$$") for word in words)])
    return command("sh", "-c", f"{shlex.join(words)} || {deferred}", may_fail=True)


def _kubelets_login(root: Root, kubelet_folder: str, image: str) -> dict[str, str] | None:
    """Return the login that the kubelet would take from its first config.json, bound to the image's own registry."""
    registry, dummy, path = image.partition("/")
    files = (f"{folder}/config.json" for folder in (kubelet_folder, "/root/.docker", "/.docker"))
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        entries = json.loads(next(filter(None, map(root.read_optional, files)), ""))["auths"]
        for name in sorted(entries, key=len, reverse=True):
            host, dummy, prefix = re.sub(r"^https?://|/v[12]/?$", "", name).partition("/")
            if fnmatch.fnmatch(registry, host.replace("index.docker.io", "docker.io")) and path.startswith(prefix):
                login = {key: entries[name][key] for key in ("username", "password", "auth") if entries[name].get(key)}
                server = DOCKER_HUB if registry == "docker.io" else registry
                return {**login, "server_address": f"https://{server}"} if login else None
    return None
