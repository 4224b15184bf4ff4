"""Mirrors and logins as one plan: the files, the questions before the change, and the proof after it."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Iterator, Mapping, NamedTuple, Sequence

from ..engine.actions import Action, add_folder, with_diff, write
from ..engine.changes import REVERTED, Change
from ..engine.plan import Disruption, Plan
from ..host.errors import ProvisionError, Refusals, some
from ..host.files import remove_empty_folders
from ..host.root import Root
from ..proof.pulls import PullProof
from ..pulls import adopted_files, asking, hosts_files, kubespray_mirrors
from ..pulls.hosts_files import DEFAULT, HostsFiles, Mirrors
from ..pulls.kubespray_mirrors import Registry
from ..pulls.mirror import DOCKER_HUB, Mirror
from ..runtime import dumped, fragments, hosts_folders, tables
from ..runtime.dumped import Dump
from ..runtime.overlay import Overlay
from ..runtime.settings import Runtime, described
from .node import Node

Logins = Mapping[str, Mapping[str, str]]


class Wanted(NamedTuple):
    mirrors: Mirrors
    logins: Logins
    of_kubespray: Sequence[Registry]
    falls_back: bool = True
    may_adopt: Sequence[str] = ()


class Registries:
    def __init__(self, node: Node, containerd: Overlay, coming: Dump, wanted: Wanted, our_files: Sequence[str]) -> None:
        """Work out the files. `coming` are containerd's settings with the logins, and `our_files` our earlier files."""
        self._node = node
        self._root = node.root
        self._containerd = containerd
        self._coming = coming
        self._wanted = wanted
        has_mirrors = any(wanted.mirrors.values())
        inline = fragments.inline_mirrors(containerd.theirs) if has_mirrors else {}
        if not wanted.falls_back:
            kubespray_mirrors.check_no_fallback(wanted.of_kubespray)
        # The user may have named a folder in place of the installer's.
        key = hosts_folders.key_in(coming)
        named = hosts_folders.config_path({**containerd.theirs, key: coming.get(key, "")}, containerd.release)
        path = named if hosts_folders.listed_in(named) else hosts_folders.USUAL
        self._read = hosts_folders.read_of(path, coming) or hosts_folders.listed_in(path)[:1]
        """The folders that containerd is to read. Our files go in the first."""
        lapsing = [each for each in hosts_folders.read_of(named, containerd.theirs) if each not in self._read]
        self._repeated = lapsing if has_mirrors else []
        folders = [*self._read, *self._repeated]
        self._of_kubespray = kubespray_mirrors.lacking(self._root, folders[0], wanted.of_kubespray)
        prefixes = [registry.prefix for registry in wanted.of_kubespray]
        self._hosts = HostsFiles(self._root.after(self._of_kubespray), folders, inline, prefixes, self._repeated)
        self._refusals = Refusals()
        self.files: dict[str, str] = {}
        with self._refusals.collecting():
            self.files = self._hosts.texts(wanted.mirrors, wanted.falls_back, wanted.may_adopt) if has_mirrors else {}
        # The folder may have a new spelling, such as with a slash at its end.
        staying = set(map(self._root.resolved, self.files))
        going = (path for path in reversed(our_files) if self._root.resolved(path) not in staying)
        self._leaving = list(going)
        self._has_files = bool(has_mirrors or wanted.of_kubespray)
        # The installer's one folder is always read. Whether a list is read can change with any later setting.
        self._needed_path = path if self._has_files and named != folders[0] else ""
        self._replaces_inline = fragments.described_inline(containerd.theirs) if inline else {}

    def added_to(self, fragment: fragments.Fragment) -> fragments.Fragment:
        """Add what containerd needs to read the mirrors' files."""
        return fragment._replace(hosts_folder=self._needed_path, replaces_inline=self._replaces_inline)

    def plan(self) -> Plan:
        written = {**self.files, **self._of_kubespray}
        actions = writing(self._root, {**dict.fromkeys(self._leaving), **written}, set(self._of_kubespray))
        present = self._containerd.running.values if self._containerd.running else {}
        before = self._read_now() if self._has_files else self._read
        turns_folder_on = self._hosts.folder not in before
        of_others, warnings = self._of_others(before)
        new_logins = [host for host, login in self._wanted.logins.items() if _login_in(present, host) != login]
        new = [each for each in self._every_mirror() if turns_folder_on or each.is_new or each.given.host in new_logins]
        unmirrored = [host for host in new_logins if host not in {each.given.host for each in new}]
        proof = PullProof(self._root, self._containerd.present, self._node.evidence)
        proving = []
        for each in {repr(each.given): each for each in new}.values():
            if self._answers(each.given, warnings):
                proving.append(
                    proof.of_mirror(self._hosts.folder, each.written, each.given.host in self._wanted.logins)
                )
        answering = [host for host in unmirrored if self._answers(as_containerd_asks(self._hosts, host), warnings)]
        self._refusals.raise_any()
        proving += proof.of_logins({host: _registry_at(host) for host in answering})
        touched = {each.registry for each in new}.union(
            of_others, self._hosts.inline_registries() if turns_folder_on else ()
        )
        pause = described(self._coming, self._containerd.command).pause_image.partition("/")[0]
        proving += proof.of_registries(sorted({pause if name == DEFAULT else name for name in touched}))
        is_changing = bool(actions or turns_folder_on or of_others or new_logins)
        disruption = Disruption.TUNING if is_changing else Disruption.NONE
        return Plan([*actions, *(proving if is_changing else [])], disruption, warnings=warnings)

    def needs_login(self, image: str) -> bool:
        registry = image.partition("/")[0]
        mirrors = self._wanted.mirrors.get(registry, self._wanted.mirrors.get(DEFAULT, []))
        hosts = {DOCKER_HUB if registry == "docker.io" else registry, *(mirror.host for mirror in mirrors)}
        return bool(hosts & self._wanted.logins.keys())

    def _read_now(self) -> list[str]:
        """Return the folders that containerd reads before the change."""
        return hosts_folders.read(self._containerd.present.values, self._containerd.release)

    def _of_others(self, before: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the registries whose files by others containerd begins or ceases to read, and warnings of that."""
        affected, warnings = [], []
        for folder in dict.fromkeys([*self._read, *before]):
            names = self._hosts.of_others(folder) if (folder in before) != (folder in self._read) else []
            affected += names
            if names and folder in self._read:
                warnings.append(f"containerd now reads {folder}, and so also the files of others for {some(names)}.")
            elif names and folder not in self._repeated:
                warnings.append(
                    f"containerd no longer reads {folder}, which has the files of others for {some(names)}. Move those "
                    f"to {self._hosts.folder}."
                )
        return affected, warnings

    def _every_mirror(self) -> Iterator[_Placed]:
        for registry, mirrors in self._wanted.mirrors.items():
            place = self._hosts.place_of(registry)
            present = self._root.read_optional(f"{place}/hosts.toml") or ""
            for number, mirror in enumerate(mirrors, 1):
                written, certificates = mirror.with_files(f"{place}/kubenode-{number}")
                is_there = re.search(rf"{re.escape(written.table())}(\s*\[host\.\S+['\"]\]|\Z)", present)
                has_them = all(self._root.read_optional(path) == text for path, text in certificates.items())
                is_only_way = not self._wanted.falls_back and hosts_files.NO_FALLBACK not in present
                yield _Placed(registry, mirror, written, is_only_way or not (is_there and has_them))
        for entry in self._wanted.of_kubespray:
            is_new = f"{self._hosts.folder}/{entry.prefix}/hosts.toml" in self._of_kubespray
            yield from (_Placed(entry.prefix, mirror, mirror, is_new) for mirror in entry.mirrors)

    def _answers(self, mirror: Mirror, warnings: list[str]) -> bool:
        with self._refusals.collecting():
            try:
                ask(self._root, self._containerd.running, mirror, self._wanted.logins)
                return True
            except asking.NoAnswerError as error:
                if self._node.kubelet.has_joined:
                    raise ProvisionError(f"{error} It would hold pulls up, so fix it or take it out.") from None
                warnings.append(
                    f"{error} It is not proven, since it may be inside the cluster that the node has yet to join."
                )
        return False


def as_containerd_asks(files: HostsFiles, host: str) -> Mirror:
    """Describe a registry that has no mirror of ours, with the certificates that others have given containerd."""
    values = dumped.parse(files.used_without_ours(_registry_at(host))[1])
    own = {key[-1]: value for key, value in values.items() if len(key) == 1 or Mirror(key[1]).host == host}
    urls = [key[1] for key in values if len(key) > 1 and Mirror(key[1]).host == host]
    client = dumped.texts_in(own.get("client", ""))
    return Mirror(
        next(iter(urls), f"https://{host}"),
        ca=dumped.texts_in(own.get("ca", "")),
        client=[[*client, ""][:2]] if client else [],
        skip_verify=own.get("skip_verify") == "true" or asking.is_on_loopback(f"//{host}"),
    )


def ask(root: Root, running: Runtime | None, mirror: Mirror, logins: Logins) -> None:
    """Raise unless a mirror answers and takes its login. It is asked through the proxy of the running containerd."""
    text = root.read_optional(f"/proc/{running.pid}/environ") if running else None
    environment = dict(each.partition("=")[::2] for each in (text or "").split("\0"))
    asking.ask(root, mirror, logins.get(mirror.host), environment)


class _Placed(NamedTuple):
    registry: str
    given: Mirror
    written: Mirror
    """With a path for each of its certificates."""
    is_new: bool


def writing(root: Root, files: Mapping[str, str | None], of_kubespray: set[str]) -> list[Action]:
    """Write the files, and remove those with no text if they are still ours.

    An empty folder goes too, since it would hide the settings in `_default`.
    """
    kept = {os.path.dirname(path) for path, text in files.items() if text}
    emptied = {os.path.dirname(path) for path in files if hosts_files.is_ours(root, path)} - kept
    actions = [
        action._replace(change=None)
        for folder in sorted(kept | set(map(os.path.dirname, kept)))
        for action in add_folder(root, folder)
    ]
    for path, text in files.items():
        has_header = bool(re.search(r"(?m)^\s*\[.*header\]|^\s*header\b", text or ""))
        mode = kubespray_mirrors.MODE if path in of_kubespray else 0o600 if has_header else 0o644
        if text is None:
            actions += _removing(root, path)
        elif path not in of_kubespray and adopted_files.is_anothers(root, path):
            adopting = _with_line(root, path, write(root, path, text, mode), "kubenode_adopt takes the file over")
            actions += [*adopted_files.keeping(root, path), *adopting]
        else:
            actions += _with_line(root, path, write(root, path, text, mode))
    if emptied:
        folders = [root.path(folder) for folder in [*emptied, *map(os.path.dirname, emptied)]]
        actions.append(Action(partial(remove_empty_folders, *folders)).final())
    return actions


def _removing(root: Root, path: str) -> list[Action]:
    steps = []
    if hosts_files.is_ours(root, path):
        is_adopted = adopted_files.is_adopted(root, path)
        steps = adopted_files.giving_back(root, path) if is_adopted else write(root, path, None)
    return [*_with_line(root, path, steps, REVERTED), *adopted_files.discarding(root, path)]


def _with_line(root: Root, path: str, steps: list[Action], why: str = "") -> list[Action]:
    """Give the writing of a hosts.toml a line and a diff that name only its mirrors."""
    if not (steps and path.endswith(".toml")):
        return steps
    before, after = (hosts_files.summary(each) for each in (root.read_optional(path), steps[0].leaves[path]))
    registry = os.path.basename(os.path.dirname(path))
    change = Change(f"mirrors of {registry}", before, after + " with new settings" * (before == after and not why), why)
    return with_diff([each._replace(change=change) for each in steps], path, f"{before}\n", f"{change.after}\n")


def _login_in(values: Dump, host: str) -> dict[str, str]:
    table = (*tables.images(values), "registry", "configs", host, "auth") if values else ()
    return {name: dumped.text_at(values, *table, name) for name in ("username", "password")}


def _registry_at(host: str) -> str:
    return "docker.io" if host == DOCKER_HUB else host
