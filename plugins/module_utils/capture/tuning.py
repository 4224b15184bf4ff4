"""The sysctls, kernel modules and huge pages that people have set."""

from __future__ import annotations

import fnmatch
import os
import re
from typing import Collection, Iterator

from ..boot import arguments
from ..host import conf_folders, page_pool, proc
from ..host.commands import Runner
from ..host.errors import ProvisionError
from ..host.quantities import binary
from ..host.root import Root
from ..tuning import hugepages, module_options, modules, sysctl_keys, transparent_pages
from .authors import Authors
from .item import Item, unless_in_effect

# Kubespray sets these in a file that it shares with people.
_OF_KUBESPRAY = re.compile(
    r"net\.ipv4\.(ip_forward|ip_local_reserved_ports|conf\.all\.arp_notify)|net\.ipv6\.conf\.all\.forwarding"
    r"|net\.bridge\.bridge-nf-call-\w+|fs\.may_detach_mounts|kernel\.keys\.root_max\w+|kernel\.panic(_on_oops)?"
    r"|vm\.(overcommit_memory|panic_on_oom)"
)
_FORWARDING = re.compile(r"-?net\.ipv[46]\.(ip_forward|conf\..*\.forwarding)")
_FORWARDING_OF_ONE = re.compile(r"-?net\.ipv[46]\.conf\.(?!all\.|default\.).*\.forwarding")
_DOES_NOTHING = re.compile(r"(\S*/)?(false|true)")


def sysctls(root: Root, authors: Authors, kubesprays_file: str, of_inventory: Collection[str]) -> Iterator[Item]:
    """Yield the sysctls. On Kubespray, `kubesprays_file` has its own, and those `of_inventory` that it is given."""
    at_boot = {**sysctl_keys.in_file(root, sysctl_keys.MAIN_FILE), **sysctl_keys.at_boot(root)}
    lines = [line for dummy, line in authors.lines_in("sysctl.d")]
    exempt = [sysctl_keys.dotted(line[1:]) for line in lines if line.startswith("-") and "=" not in line]
    has_own_forwarding = any(map(_FORWARDING_OF_ONE.fullmatch, at_boot))
    for name, value, file in at_boot.values():
        is_shared = kubesprays_file and root.resolved(file) == root.resolved(kubesprays_file)
        is_kubesprays = is_shared and (name in of_inventory or _OF_KUBESPRAY.fullmatch(name))
        if is_kubesprays or name == hugepages.SYSCTL or not authors.is_of_people(file):
            continue
        item = Item("node_tuning_sysctls", name, value, root.resolved(file))
        if any(fnmatch.fnmatchcase(each, name.lstrip("-")) for each in exempt):
            item = item.left_out("A line exempts a key from this pattern, which no variable can say.")
        if has_own_forwarding and _FORWARDING.fullmatch(name):
            item = item.left_out("Forwarding for all resets that of each interface, so these lines keep their order.")
        keys = sysctl_keys.set_by(root, name) if sysctl_keys.is_pattern(name) else [name]
        try:
            live = [sysctl_keys.current(root, key) for key in keys]
        except OSError:
            yield item.left_out("The kernel does not show its value.")
            continue
        others = [each for each in live if not sysctl_keys.are_same(name, each, value)]
        yield unless_in_effect(item, next(iter(others), None), not others)


def hiding_files(root: Root, authors: Authors) -> Iterator[Item]:
    """Yield a comment for each file of people that hides the distribution's of the same name."""
    for folder in ("sysctl.d", "modprobe.d", "modules-load.d"):
        for file in conf_folders.files(root, folder):
            hidden = f"/usr/lib/{folder}/{os.path.basename(file)}"
            if file.startswith("/etc/") and root.exists(hidden) and authors.is_of_people(file):
                yield Item(file, "", None, "", f"It hides {hidden}. Keep it, even if it is empty.")


def loaded_modules(root: Root, authors: Authors) -> Iterator[Item]:
    for file, line in authors.lines_in("modules-load.d"):
        name = modules.plain(line.split()[0])
        item = Item("node_tuning_modules", name, [name], root.resolved(file))
        yield unless_in_effect(item, None, modules.is_loaded(root, name))


def of_modprobe(root: Root, run: Runner, authors: Authors) -> Iterator[Item]:
    """Yield the blocked modules and the options of modules, and a comment for any other line."""
    options: dict[tuple[str, str], Item] = {}
    for file, line in _joined(authors.lines_in("modprobe.d")):
        verb, module, *rest = [*line.partition(" #")[0].split(), ""]
        module = modules.plain(module)
        if verb == "blacklist" or (verb == "install" and _DOES_NOTHING.fullmatch(" ".join(rest).strip())):
            is_as_ours = verb == "install" and rest[0].endswith("false")
            source = file if is_as_ours else f"{file}. Unlike that line, our block makes a modprobe of it fail"
            item = Item("node_tuning_blocked_modules", module, [module], source)
            yield unless_in_effect(item, "it loaded", not modules.is_loaded(root, module))
        elif verb == "options" and '"' not in line:
            for name, dummy, value in (word.partition("=") for word in filter(None, rest)):
                options[module, modules.plain(name)] = _option(
                    root, run, module, modules.plain(name), value or "1", file
                )
        else:
            yield Item("modprobe.d", f"{verb} {module}", None, file, "No variable can say this.")
    yield from options.values()


def huge_pages(root: Root) -> Iterator[Item]:
    """Yield the pools that neither a kernel argument nor we give."""
    by_arguments = arguments.huge_pages(proc.kernel_arguments(root))
    if root.exists(hugepages.FILE):
        return
    for size, count in page_pool.counts(root).items():
        is_usual = size == page_pool.default_size(root)
        if count and count != by_arguments.get(size, by_arguments.get(0) if is_usual else None):
            files = [file for file, of_size, dummy in hugepages.in_files(root) if of_size == size]
            yield Item("node_tuning_hugepages", binary(size), count, ", ".join(files) or "a script or by hand")


def transparent_huge_pages(root: Root, authors: Authors) -> Iterator[Item]:
    live = transparent_pages.mode(root)
    found = [(file, mode) for file, mode in transparent_pages.in_files(root) if authors.is_of_people(file)]
    for file, mode in found[:1]:
        yield unless_in_effect(Item("node_tuning_transparent_hugepages", "", mode, file), live, mode == live)


def _option(root: Root, run: Runner, module: str, name: str, value: str, file: str) -> Item:
    """Return one option. A run would load a module anew that does not show the value, so that is left out."""
    item = Item("node_tuning_module_options", module, {name: value}, file)
    if not modules.is_loaded(root, module):
        return item.left_out("" if _is_described(run, module, name) else "The module describes no such parameter.")
    live = module_options.current(root, module, name)
    if live is None:
        return item.left_out("The loaded module does not show its value.")
    return unless_in_effect(item, live, module_options.canonical(live) == module_options.canonical(value))


def _is_described(run: Runner, module: str, name: str) -> bool:
    try:
        return bool(re.search(rf"(?m)^{re.escape(name)}:", run("modinfo", "--parameters", "--", module)))
    except ProvisionError:
        return False


def _joined(lines: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Join each line that ends in a backslash to the next."""
    beginning = ""
    for file, line in lines:
        if line.endswith("\\"):
            beginning += f"{line[:-1]} "
        else:
            yield file, beginning + line
            beginning = ""
