"""Whether people wrote a file, and not the distribution, an installer or we."""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re

from ..host import conf_folders
from ..host.commands import Runner
from ..host.errors import CommandError, ProvisionError
from ..host.root import Root
from ..host.units import HEADER

# No package owns these. They come with a cloud's image, an installer or a network plugin.
_OF_PROGRAMS = ("*-cloudimg-*", "kubespray-*", "kube_proxy-ipvs.conf", "*-override_cilium.conf")
_RPM_DATABASES = ("/var/lib/rpm", "/usr/lib/sysimage/rpm")


class Authors:
    def __init__(self, root: Root, run: Runner) -> None:
        self._root = root
        self._run = run
        self._known: dict[str, bool] = {}

    def is_of_people(self, path: str) -> bool:
        """Return whether people have written a file, or have edited that of a package."""
        real = self._root.resolved(path)
        if real not in self._known:
            is_of_program = any(fnmatch.fnmatch(os.path.basename(real), each) for each in _OF_PROGRAMS)
            is_local = not real.startswith(("/usr/lib/", "/usr/share/", "/lib/", "/run/", "/dev/"))
            is_ours = (self._root.read_optional(real) or "").startswith(HEADER)
            self._known[real] = is_local and not (is_of_program or is_ours or self._is_as_packaged(real))
        return self._known[real]

    def lines_in(self, folder: str) -> list[tuple[str, str]]:
        """Return the file and the text of each line that people have put in a folder such as modprobe.d."""
        files = conf_folders.files(self._root, folder)
        lines = {file: conf_folders.lines(self._root, file) for file in files}
        return [(file, line) for file in files if lines[file] and self.is_of_people(file) for line in lines[file]]

    def _is_as_packaged(self, path: str) -> bool:
        below = f"--root={self._root.folder}"
        with contextlib.suppress(ProvisionError):
            if self._root.exists("/var/lib/dpkg/status"):
                package = self._run("dpkg", below, "--search", path).splitlines()[-1].partition(": ")[0]
                return self._is_unchanged(path, "dpkg", below, "--verify", *package.split(", "))
            if any(map(self._root.exists, _RPM_DATABASES)):
                self._run("rpm", below, "--query", "--file", path)
                return self._is_unchanged(path, "rpm", below, "--verify", "--file", path)
        return False

    def _is_unchanged(self, path: str, *verify: str) -> bool:
        """Run a command that lists a package's changed files. In both tools, a 5 in the third place means content."""
        try:
            listed = self._run(*verify)
        except CommandError as error:
            listed = error.stdout
        return not re.search(rf"(?m)^..5\S*\s.*{re.escape(path)}$", listed)
