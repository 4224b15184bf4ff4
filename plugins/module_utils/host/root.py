"""A machine's files, seen from a root folder."""

from __future__ import annotations

import errno
import os
from typing import Mapping

from .commands import Runner
from .errors import ProvisionError
from .secrets import Secrets

STATE_DIR = "/var/lib/kubenode"
CONFIG_DIR = "/etc/kubenode"


class Root:
    """Reads absolute paths below a folder.

    `planned` maps paths to the text that they are about to get, or to None for removal. Code that
    reads the node can then also say what the node will be like after a change. `run` is given for a machine that
    is running, and whose systemd may be asked. All roots that are made from one share its `secrets`.
    """

    def __init__(
        self,
        folder: str = "/",
        planned: Mapping[str, str | None] | None = None,
        run: Runner | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        self.folder = os.path.abspath(folder)
        self.run = run
        self.secrets = secrets or Secrets()
        self._planned = dict(planned or {})

    @classmethod
    def checked(cls, folder: str) -> Root:
        if not os.path.isdir(folder):
            raise ProvisionError(f"The root {folder} is not a folder. Name one that holds proc, sys and etc.")
        return cls(folder)

    def after(self, planned: Mapping[str, str | None]) -> Root:
        return Root(self.folder, {**self._planned, **planned}, self.run, self.secrets)

    def unplanned(self) -> Root:
        return Root(self.folder, None, self.run, self.secrets)

    def live(self, run: Runner) -> Root:
        """Return a root that asks systemd, if this is a machine on which it runs."""
        is_running = self.folder == "/" and self.exists("/run/systemd/system")
        return Root(self.folder, self._planned, run, self.secrets) if is_running else self

    def path(self, inside: str) -> str:
        """Return where `inside` really is. An absolute link stays below the root, as after chroot."""
        if self.folder == "/":
            return inside
        done = ""
        rest = inside.split("/")
        links = 0
        while rest:
            part = rest.pop(0)
            if part == "..":
                done = done.rpartition("/")[0]
            elif os.path.islink(f"{self.folder}{done}/{part}") and part not in ("", "."):
                links += 1
                if links > 40:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), inside)
                target = os.readlink(f"{self.folder}{done}/{part}")
                done = "" if target.startswith("/") else done
                rest[:0] = target.split("/")
            elif part not in ("", "."):
                done += f"/{part}"
        return self.folder + done

    def resolved(self, inside: str) -> str:
        """Return the path with every link in it followed."""
        return os.path.join("/", os.path.relpath(os.path.realpath(self.path(inside)), os.path.realpath(self.folder)))

    def read(self, inside: str) -> str:
        if inside in self._planned:
            text = self._planned[inside]
            if text is None:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), inside)
            return text
        with open(self.path(inside), "rb", buffering=0) as stream:
            return stream.read().decode("utf-8-sig", "replace")

    def read_optional(self, inside: str) -> str | None:
        try:
            return self.read(inside)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def exists(self, inside: str) -> bool:
        return self._planned[inside] is not None if inside in self._planned else os.path.exists(self.path(inside))

    def names(self, inside: str) -> list[str]:
        """List a folder in name order. A missing folder is empty."""
        try:
            names = set(os.listdir(self.path(inside)))
        except (FileNotFoundError, NotADirectoryError):
            names = set()
        planned = self.planned_in(inside)
        return sorted(name for name in names.union(planned) if planned.get(name, "") is not None)

    def is_planned(self, inside: str) -> bool:
        return inside in self._planned

    def planned_in(self, inside: str) -> dict[str, str | None]:
        """Return what is planned for the files of one folder, by their names."""
        folder = os.path.normpath(inside)
        return {os.path.basename(path): text for path, text in self._planned.items() if os.path.dirname(path) == folder}
