"""GRUB on Debian and Ubuntu, where grub-mkconfig writes each entry from /etc/default/grub and grub.d."""

from __future__ import annotations

import os
import re
import shlex
from typing import Sequence

from ..engine.actions import Action, Command, Restore, command, write
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host.errors import ProvisionError
from ..host.files import put
from ..host.root import Root
from ..host.units import HEADER
from . import arguments, grub_menu
from .arguments import Edit
from .grub import BOTH_VARIABLES, Grub
from .grub_menu import LINUX
from .loader import BootEntry, release_of

CONFIG = "/boot/grub/grub.cfg"
FILE = "/etc/default/grub.d/zz-kubenode.cfg"
_OF_MKCONFIG_ITSELF = re.compile(r"root=.*|rootflags=.*|ro|panic=-1|\$\w+")
# With these, GRUB would remember the trial, wait at its menu after a failed one, or boot it again.
_NOT_FOR_A_TRIAL = re.compile(r"(?m)^\s*(savedefault|recordfail|initrdfail)\s*$")
# Ubuntu's cloud images try a boot with no initramfs first. A trial has only one boot.
_IF_SECOND_TRY = 'if [ "${initrdfail}" = 1 ]'
_INITRAMFS = re.compile(r"(?m)^\s*initrd\w*\s.*/(init(?:rd|ramfs)\S*)")


class DebianGrub(Grub):
    def next_boot(self) -> BootEntry:
        return self._default_of(self.root.read(self.config))

    def entry_of(self, kernel: str) -> BootEntry | None:
        found = ((name, self._entry(body)) for name, body in grub_menu.entries(self.root.read(self.config)))
        own = (entry._replace(name=name) for name, entry in found if entry and entry.kernel == kernel)
        return next((entry for entry in own if "-recovery-" not in entry.name and "'" not in entry.name), None)

    def trial_commands(self, edit: Edit) -> str:
        body = self._default_body(self.root.read(self.config)).replace(_IF_SECOND_TRY, "if [ 1 = 1 ]")
        body = _NOT_FOR_A_TRIAL.sub("", body)
        return LINUX.sub(lambda line: f"{line[1]}{line[2]} {' '.join(edit.applied(line[3].split()))}", body)

    def lasting(self, edit: Edit) -> list[Action]:
        lines = [*_removing(edit.removed), *map(_adding_if_missing, _pieces(edit.kept))]
        lines += [_adding(" ".join(edit.added))] if edit.added else []
        text = "\n".join(lines)
        writing = write(self.root, FILE, f"{HEADER}\n{text}\n" if lines else None)
        present = self.next_boot().words
        if edit.applied(present) == present and (not writing or list(edit.dropped) == list(edit.added)):
            return writing
        self._check_nothing_else_comes(edit, text)
        return [*writing, self._regenerating(edit.applied(present))]

    def only_kept_by_us(self, words: Sequence[str]) -> list[str]:
        ours = (self.root.read_optional(FILE) or "").splitlines()
        pieces = [piece for piece in _pieces(words) if _adding_if_missing(piece) in ours]
        of_others = f" {' '.join(self._of_defaults(''))} " if pieces else ""
        return [word for piece in pieces if f" {piece} " not in of_others for word in piece.split()]

    def still_given(self, words: Sequence[str]) -> list[str]:
        of_others = self._of_defaults("") if words else []
        return [word for word in words if word in of_others]

    def _of_defaults(self, ours: str) -> list[str]:
        """Ask the shell for the arguments that grub-mkconfig would get with these lines in the place of our file."""
        steps = [
            ours if path == FILE else f". {shlex.quote(self.root.path(path))} >&2" for path in default_files(self.root)
        ]
        return self.run("sh", "-c", "\n".join([*steps, f'printf %s "{BOTH_VARIABLES}"'])).split()

    def _default_body(self, config: str) -> str:
        return grub_menu.default_body(config, self.environment.get("saved_entry", ""), self.pinned_name)

    def _default_of(self, config: str) -> BootEntry:
        entry = self._entry(self._default_body(config))
        if not entry:
            raise ProvisionError(f"The default entry of {self.config} starts no Linux. Run update-grub.")
        return entry

    def _entry(self, body: str) -> BootEntry | None:
        line = LINUX.search(body)
        has_initramfs = any(self.root.exists(f"/boot/{name}") for name in _INITRAMFS.findall(body))
        return BootEntry(release_of(line[2]), line[3].split(), has_initramfs) if line else None

    def _check_nothing_else_comes(self, edit: Edit, ours: str) -> None:
        """Refuse if grub-mkconfig would lose our arguments, or bring along someone else's untried edit."""
        folder, own_name = os.path.split(FILE)
        coming = self._of_defaults(ours)
        if arguments.missing(coming, edit.added) or edit.staying_in(coming):
            raise ProvisionError(f"A file in {folder} that sorts after {own_name} overrides our arguments. Rename it.")
        tried = edit.applied(self.next_boot().words)
        going = [word for word in arguments.without(tried, coming) if not _OF_MKCONFIG_ITSELF.fullmatch(word)]
        differing = [*arguments.without(coming, tried), *going]
        if differing:
            raise ProvisionError(
                f"/etc/default/grub and {self.config} differ in {' '.join(differing)}, so an edit of someone else's "
                "would come along untried. Revert that edit, or run update-grub."
            )

    def _regenerating(self, words: Sequence[str]) -> Action:
        """Return the action that generates GRUB's config anew, and checks that its default entry has `words`.

        It works on a draft. update-grub writes the file in place, so a power cut could leave half of it.
        """
        path = self.root.path(self.config)
        draft, mode = f"{path}.kubenode", self.mode_of(self.config)

        def apply() -> None:
            self.run("grub-mkconfig", "--output", draft)
            with open(draft, "rb") as stream:
                content = stream.read()
            put(draft, None)
            made = self._default_of(content.decode("utf-8", "replace")).words
            if sorted(made) != sorted(words):
                raise ProvisionError(f"grub-mkconfig gives `{' '.join(made)}`, and not `{' '.join(words)}`.")
            put(path, content, mode)

        with open(path, "rb") as stream:
            undo: list[Command | Restore] = [
                Restore(path, stream.read(), mode),
                command("rm", "-f", draft, f"{draft}.new"),
            ]
        return Action(apply, undo, Change(self.config, "present", "generated anew"), stage=Stage.BOOT_FILES)


def default_files(root: Root) -> list[str]:
    """Return the files that grub-mkconfig reads, in its order. Ours is among them even if it is missing."""
    folder = os.path.dirname(FILE)
    others = {f"{folder}/{name}" for name in root.names(folder) if name.endswith(".cfg")}
    return [path for path in ("/etc/default/grub", *sorted({FILE, *others})) if path == FILE or root.exists(path)]


def _removing(removed: Sequence[str]) -> list[str]:
    """Return the lines that take these arguments out of what the earlier files have given."""
    patterns = []
    for name, equals, value in (each.partition("=") for each in removed):
        literal = re.sub(r"[.+^]", r"\\\g<0>", re.sub("[-_]", "[-_]", name) + equals + value)
        patterns.append(literal if equals else f"{literal}(=.*)?")
    filtering = f"tr -s '[:blank:]' '\\n' | {{ grep -vxE '{'|'.join(patterns)}' || :; }} | tr '\\n' ' '"
    names = BOTH_VARIABLES.replace("$", "").split() if removed else []
    return [f'{name}=$(printf %s "${name}" | {filtering})' for name in names]


def _pieces(words: Sequence[str]) -> list[str]:
    """Return the words, with each size of huge pages joined to its count."""
    return re.findall(r"(?:hugepagesz=\S+ (?=hugepages=))?\S+", " ".join(words))


def _adding(words: str) -> str:
    return f'GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT {words}"'


def _adding_if_missing(words: str) -> str:
    return f'case " {BOTH_VARIABLES} " in *" {words} "*) ;; *) {_adding(words)} ;; esac'
