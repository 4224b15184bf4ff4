"""Kernel modules that are loaded now and at each boot."""

from __future__ import annotations

import contextlib
import difflib
import os
import re
from functools import partial
from typing import Callable, Collection, Iterator, Sequence

from ..engine.actions import Action, Command, command, reverting, write
from ..engine.changes import Change
from ..engine.stages import Stage
from ..host import conf_folders, proc
from ..host.commands import Runner
from ..host.errors import CLOSE, CommandError, ProvisionError, some
from ..host.root import Root
from ..host.units import HEADER

FILE = "/etc/modules-load.d/kubenode.conf"
_NOTE = "# Not loaded without this file:"
# Of this one, the kernel keeps only the last.
_OF_THE_KERNEL = "module_blacklist="
_BARRING = (_OF_THE_KERNEL, "modprobe.blacklist=", "rd.driver.blacklist=")


def plain(name: str) -> str:
    """Return a module's name with underscores for dashes. The kernel takes the two for the same."""
    return name.replace("-", "_")


def is_loaded(root: Root, name: str) -> bool:
    loaded = (line.partition(" ")[0] for line in (root.read_optional("/proc/modules") or "").splitlines())
    return name in loaded or is_built_in(root, name)


def is_built_in(root: Root, name: str) -> bool:
    return name in _listed_in(root, "modules.builtin")


def barred_by(kernel_arguments: Sequence[str]) -> set[str]:
    """Return the modules that these arguments keep from loading, also in the initramfs."""
    words = [word for word in kernel_arguments if word.startswith(_BARRING)]
    own = [word for word in words if word.startswith(_OF_THE_KERNEL)]
    lists = (word.partition("=")[2] for word in words if word not in own or word == own[-1])
    return {plain(name) for names in lists for name in names.split(",")}


def argument_barring(root: Root, name: str) -> str:
    """Return the argument that keeps a module out, along with those that the running kernel's keeps out."""
    present = [word for word in proc.kernel_arguments(root) if word.startswith(_OF_THE_KERNEL)]
    return f"{present[-1]},{name}" if present else f"{_OF_THE_KERNEL}{name}"


def use_of(root: Root, name: str, going: Collection[str] = ()) -> str:
    """Say what unloading would break, once the modules that are `going` have gone.

    The kernel would unload the driver of a network card at work, too.
    """
    row = re.search(rf"(?m)^{name} \d+ (\d+) (\S+)", root.read_optional("/proc/modules") or "")
    if not row:
        return ""
    users = re.findall(r"(?:^|,)(\w+)", row[2])
    staying = [user for user in users if user not in going]
    if int(row[1]) > len(users) - len(staying):
        return "it is in use" + (f" by {','.join(staying)}" if staying else "")
    drivers = [f"/sys/module/{name}/drivers/{driver}" for driver in root.names(f"/sys/module/{name}/drivers")]
    devices = [each for driver in drivers for each in root.names(driver) if root.exists(f"{driver}/{each}/driver")]
    if devices:
        return f"it drives {some(devices)}"
    makes_links = re.search(rf"(?m)^alias rtnl-link-\S+ {name}$", _index(root, "modules.alias"))
    return "its network interfaces would go with it" if makes_links else ""


def dependencies(root: Root) -> dict[str, list[str]]:
    """Map each module of the running kernel to all that it depends on, also through others."""
    rows = (_names(line) for line in _index(root, "modules.dep").splitlines())
    return {row[0]: row[1:] for row in rows if row}


def users_first(root: Root, names: Sequence[str]) -> list[str]:
    """Sort modules so that each comes before those that it depends on."""
    found = dependencies(root) if any(is_loaded(root, name) for name in names) else {}
    return sorted(names, key=lambda name: -len(found.get(name, ())))


def file_systems(root: Root) -> dict[str, str]:
    """Map each type of file system to its module."""
    return {kind: plain(name) for kind, name in re.findall(r"(?m)^alias fs-(\S+) (\S+)", _index(root, "modules.alias"))}


def loaded_by_us(root: Root) -> list[str]:
    noted = re.search(rf"(?m)^{_NOTE}(.*)", root.read_optional(FILE) or "")
    return noted[1].split() if noted else []


def is_in_initramfs(root: Root, run: Runner, name: str) -> bool:
    release = proc.kernel_name(root)
    for program, image in (
        ("lsinitramfs", f"/boot/initrd.img-{release}"),
        ("lsinitrd", f"/boot/initramfs-{release}.img"),
    ):
        with contextlib.suppress(ProvisionError):
            if root.exists(image):
                return name in _names(run(program, image))
    return False


def unknown(root: Root, name: str) -> str:
    """Return a sentence on a name that is no module of the running kernel, or else nothing."""
    known = _listed_in(root, "modules.dep") | _listed_in(root, "modules.builtin")
    close = difflib.get_close_matches(name, known, cutoff=CLOSE)
    advice = f"Did you mean {close[0]}?" if close else "Install the package that has it, or remove it."
    return "" if name in known else f"This kernel has no module {name}. {advice}"


def yet_to_load(future: Root) -> list[str]:
    """Return the modules that a plan lists in our file, and that are not loaded now."""
    return [name for name in conf_folders.lines(future, FILE) if not is_loaded(future, name)]


def is_there_at_boot(root: Root, name: str) -> bool:
    """Return whether the module is built in, or a boot loads it by name or for a module that depends on it."""
    listed = {
        plain(line) for file in conf_folders.files(root, "modules-load.d") for line in conf_folders.lines(root, file)
    }
    needed = {each for module, others in dependencies(root).items() if module in listed for each in others}
    return name in listed | needed or name in _listed_in(root, "modules.builtin")


def problems(root: Root, run: Runner, name: str) -> Iterator[str]:
    """Say why a boot would not load this module. systemd passes over a module that is on a blacklist."""
    try:
        steps = run("modprobe", "--show-depends", "--use-blacklist", "--", name)
    except CommandError:
        yield unknown(root, name) or f"modprobe cannot load {name}. Run depmod, or remove it."
        return
    last = (steps.splitlines() or [""])[-1]
    if not last or re.match(r"install \S*/(false|true)\b", last):
        yield f"A file in modprobe.d forbids {name}, so it would not be loaded at boot. Remove it here or there."
    elif last.startswith("insmod") and _names(last)[:1] != [name]:
        yield f"{name} is an alias. Give the module's own name, {_names(last)[0]}."


def actions(root: Root, run: Runner, wanted: Sequence[str]) -> list[Action]:
    """Load these modules, and unload those that we have loaded and that are no longer wanted."""
    ours = loaded_by_us(root)
    missing = [name for name in wanted if not is_loaded(root, name)]
    note = " ".join([_NOTE, *(name for name in wanted if name in ours or name in missing)])
    text = "\n".join([HEADER, note, *wanted, ""]) if wanted else None
    future = root.after({FILE: text})
    unwanted = [name for name in ours if is_loaded(root, name) and not is_there_at_boot(future, name)]
    drops_some = bool(set(conf_folders.lines(root, FILE)) - set(wanted))
    unloading = [_unloading(future, run, name) for name in reversed(unwanted)]
    writing = reverting(write(root, FILE, text), drops_some)
    return [*(loading(root, run, name) for name in missing), *writing, *reverting(unloading)]


def unload_commands(root: Root, name: str, stays: Callable[[str], bool]) -> list[Command]:
    """Return the commands that unload a module, and each that it depends on unless that `stays` or is in use.

    `modprobe --remove` would also take an idle module that someone else has loaded, and its settings with it.
    """
    going = [name, *(each for each in dependencies(root).get(name, ()) if not stays(each))]
    return [command("rmmod", "--", each, may_fail=True) for each in going]


def loading(root: Root, run: Runner, name: str, may_fail: bool = False) -> Action:
    undo = unload_commands(root, name, stays=partial(is_loaded, root))
    apply = partial(command("modprobe", "--", name, may_fail=may_fail).run_with, run)
    return Action(apply, undo, Change(f"module {name}", "not loaded", "loaded"))


def _unloading(future: Root, run: Runner, name: str) -> Action:
    unloading = unload_commands(future, name, stays=partial(is_there_at_boot, future))

    def apply() -> None:
        for each in unloading:
            each.run_with(run)

    undo = command("modprobe", "--", name, may_fail=True)
    change = Change(f"module {name}", "loaded", "unloaded, unless in use")
    return Action(apply, [undo], change, stage=Stage.UNLOADING)


def _index(root: Root, file: str) -> str:
    return root.read_optional(f"/lib/modules/{proc.kernel_name(root)}/{file}") or ""


def _listed_in(root: Root, file: str) -> set[str]:
    return set(_names(_index(root, file)))


def _names(text: str) -> list[str]:
    return [plain(os.path.basename(word).partition(".ko")[0]) for word in text.split() if ".ko" in word]
