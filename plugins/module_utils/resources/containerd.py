"""The owner of containerd's settings and of its restart. Containers keep running through that."""

from __future__ import annotations

import json
import os
import shutil
import time
from functools import partial
from typing import Mapping, NamedTuple, Sequence

from ..checks import runtime_handlers, runtime_settings
from ..checks.runtime_settings import differing
from ..engine.actions import Action, command, in_stage, restart, restart_commands, with_diff, write
from ..engine.changes import Change, shown
from ..engine.plan import Disruption, Plan
from ..engine.stages import Stage
from ..host.errors import ProvisionError, some
from ..host.root import STATE_DIR, Root
from ..host.secrets import HIDDEN
from ..host.waiting import until
from ..kubelet import cgroup_driver
from ..pulls.hosts_files import HostsFiles
from ..runtime import downloads, dumped, fragments, handlers, hosts_folders, overlay, start, tables
from ..runtime.dumped import Dump, Key
from ..runtime.fragments import STORE, Fragment
from ..runtime.overlay import Overlay, UnsafeError
from ..runtime.settings import DEFAULT_ENDPOINT, Runtime, config_file, described
from ..runtime.settings import find as find_runtime
from . import containerd_files
from .node import Node

_RECORD = f"{STATE_DIR}/{STORE.name}"
_SECRET_NAMES = ("password", "auth", "identitytoken")
_RECENT_SECONDS = 300
_LISTENERS = (("metrics", "address"), ("grpc", "tcp_address"), ("debug", "address"))


class ContainerdPlan(NamedTuple):
    plan: Plan = Plan()
    kubelet_restart_reasons: Sequence[str] = ()
    """k3s and RKE2 restart containerd along with their kubelet."""
    is_changing: bool = False
    """Whether containerd gets other settings, or restarts."""
    handlers: Sequence[str] = ()
    """The runtime handlers that have to start a sandbox afterwards."""


def is_in_use(root: Root) -> bool:
    return root.exists(_RECORD) or bool(overlay.units_with_our_drop_in(root))


def last_fragment(root: Root, part: str) -> Fragment:
    return _recorded(root).get(part, Fragment())


def noted(future: Root, part: str, fragment: Fragment) -> Root:
    """Return the machine with this fragment on record, so that the parts after this one see it."""
    recorded = _recorded(future)
    return (
        future.after({_RECORD: fragments.as_text({**recorded, part: fragment})})
        if any(fragment) or part in recorded
        else future
    )


def foreseen(containerd: Overlay, future: Root) -> Dump:
    """Return the settings that containerd would have with the fragments that are on record at `future`."""
    return fragments.applied(containerd.theirs, _recorded(future).values(), containerd.command)


def ports(node: Node, future: Root) -> dict[int, str]:
    """Map each TCP port that containerd would listen on at `future` to its setting and address."""
    values = foreseen(node.containerd, future) if node.containerd else {}
    found = {}
    for key in _LISTENERS if values else ():
        place = tables.placed(values, key)
        address = dumped.text_at(values, *place)
        port = address.rpartition(":")[2]
        if not address.startswith("/") and port.isdecimal() and int(port):
            found[int(port)] = f"{dumped.dotted(place)} is {address}"
    return found


def runs_on_our_config(runtime: Runtime | None) -> bool:
    return bool(runtime and config_file(runtime.command) in (start.CONFIG, overlay.FILES_OF_0_2[0]))


def lacks_our_settings(root: Root, running: Runtime) -> bool:
    """Return whether containerd runs on the installer's config, and that lacks something which a part wants."""
    wished = () if runs_on_our_config(running) else _recorded(root).values()
    return bool(wished and differing(running.values, fragments.applied(running.values, wished, running.command)))


def fault_after_boot(node: Node) -> str:
    """Say what is wrong now with a containerd that ran on our config before the boot, or return an empty text.

    The installer's config will do if it has all that is still wanted, as after a run that removes our settings.
    """
    endpoint = node.kubelet.config.get("containerRuntimeEndpoint") or DEFAULT_ENDPOINT
    now = until(partial(find_runtime, node.root, node.run, endpoint), node.options.verify_timeout, 1)
    if not now:
        return "containerd is not running. See `journalctl -b -u containerd.service`."
    if not lacks_our_settings(node.root, now):
        return ""
    return (
        "containerd ran with the settings of kubenode.provision before the boot, and runs without them now. "
        f"`journalctl -b -u {now.unit}` says why. Fix that, such as an address in node_runtime_config that does not "
        "exist yet at boot, and run site."
    )


def plan(node: Node, wanted: Mapping[str, Fragment], answers_for_it: bool, restart_reason: str = "") -> ContainerdPlan:
    """Give containerd what the parts of this run want, and what the others last wanted.

    With a `restart_reason`, it restarts although its settings may stay.
    """
    recorded = _recorded(node.root)
    is_down = answers_for_it and node.is_containerd_down
    if is_down and not (restart_reason or overlay.units_with_our_drop_in(node.root)):
        raise ProvisionError(f"containerd is not running. {_last_words(node, time.monotonic() - _RECENT_SECONDS)}")
    if not (is_down or restart_reason or any(any(fragment) or part in recorded for part, fragment in wanted.items())):
        return ContainerdPlan()
    every = {part: fragment for part, fragment in sorted({**recorded, **wanted}.items()) if any(fragment)}
    containerd = node.containerd
    if not containerd:
        return (
            ContainerdPlan()
            if every
            else ContainerdPlan(Plan([*containerd_files.removing(node), *_recording(node.root, {})]))
        )
    try:
        return _changing(node, containerd, every, recorded, restart_reason)
    except UnsafeError as error:
        raise ProvisionError(f"containerd cannot be changed, because {error}. {_way_round(every)}") from None


def _way_round(every: Mapping[str, Fragment]) -> str:
    if any(fragment.parallel_pulls or fragment.max_downloads for fragment in every.values()):
        return "To leave its limit on downloads alone, set image_pulls_max_downloads: unmanaged."
    return "Remove the setting here, and put it in containerd's own config."


def _recorded(root: Root) -> dict[str, Fragment]:
    """Return each part's last fragment.

    Release 0.2.0 kept no record. Its file tells what image_pulls wanted, which was its only part with settings.
    """
    if root.is_planned(_RECORD):
        return fragments.parse(json.loads(root.read(_RECORD))) if root.exists(_RECORD) else {}
    recorded = STORE.load(root.path(STATE_DIR), fragments.parse)
    text = root.read_optional(overlay.FILES_OF_0_2[1])
    if recorded is not None or text is None:
        return recorded or {}
    found = {key[-1]: dumped.unquoted(value) for key, value in dumped.parse(text).items()}
    pulls, rest = divmod(int(found.get(downloads.KEY, 0)), downloads.LAYERS_OF_AN_IMAGE)
    limit = Fragment(max_downloads=int(found[downloads.KEY])) if rest or pulls == 1 else Fragment(parallel_pulls=pulls)
    return {"image_pulls": limit._replace(hosts_folder=found.get("config_path", ""))}


def _changing(
    node: Node,
    containerd: Overlay,
    every: Mapping[str, Fragment],
    recorded: Mapping[str, Fragment],
    restart_reason: str,
) -> ContainerdPlan:
    theirs = containerd.theirs
    values = fragments.applied(theirs, every.values(), containerd.command)
    # The user's own settings are held even where the installer has them too, so that they survive its next config.
    is_needed = bool(differing(theirs, values)) or any(
        fragment.settings or fragment.logins for fragment in every.values()
    )
    coming = containerd.vetted(values) if is_needed else theirs
    present = containerd.present.values
    runtime_settings.check(node.root, theirs, values, coming, every, containerd.command)
    named = [tables.placed(theirs, tuple(key)) for fragment in every.values() for key, value in fragment.settings]
    _check_cgroup_drivers(node, present, coming, named)
    earlier = fragments.applied(theirs, recorded.values(), containerd.command)
    set_by_us = differing(theirs, coming)
    ours = set_by_us | differing(theirs, earlier)
    changed = sorted(differing(present, coming) & ours)
    why = "its settings changed" if changed else restart_reason
    why = why or ("it is started in a new way" if node.root.exists(overlay.FILES_OF_0_2[0]) else "")
    restarts = bool(why or not containerd.running)
    files = (
        containerd_files.installing(node, containerd, values, restarts)
        if is_needed
        else Plan(containerd_files.removing(node))
    )
    if not containerd.has_own_unit and files.actions:
        # Its dump reads the drop-in, and so shows a setting before the restart has made it count.
        changed = changed or sorted(ours)
    recording = _recording(node.root, every if is_needed or _matters_later(every) else {})
    made = files._replace(actions=in_stage(Stage.RUNTIME, [*recording, *files.actions]))
    if not (restarts or changed):
        return ContainerdPlan(made)
    # A containerd that is down has the settings that we last gave it, although it shows only its installer's.
    before = present if containerd.running else earlier
    listed = changed if containerd.running else sorted(differing(earlier, values))
    lines = [_line(key, before, coming).reverted(key not in set_by_us) for key in listed]
    expected = {key: coming.get(key) for key in changed}
    socket = described(coming, containerd.command).socket
    tried = _handlers_to_try(coming, changed, named)
    made = made._replace(warnings=_of_folders_left_behind(node, containerd, coming, named))
    if not containerd.has_own_unit:
        checking = Action(partial(_check_values, node, containerd.unit, socket, expected), stage=Stage.PROOF)
        reason = "containerd's settings changed" if changed else why
        return ContainerdPlan(made._replace(actions=[*made.actions, checking], summary=lines), [reason], True, tried)
    restarting = _restarting(node, containerd, why, socket, expected)
    clearing = [] if is_needed else [Action(partial(shutil.rmtree, node.root.path(start.FOLDER), True)).final()]
    actions = [*made.actions, restarting, *clearing]
    summary = [*lines, *filter(None, [restarting.change])]
    return ContainerdPlan(
        made._replace(actions=actions, disruption=Disruption.RESTART, summary=summary), (), True, tried
    )


def _handlers_to_try(coming: Dump, changed: Sequence[Key], named: Sequence[Key]) -> list[str]:
    """Return the handlers that get new settings of ours, and the default one, since there may be no test pod.

    Any other that goes back to what the installer gave it is left out, so that our settings can always be taken away.
    """
    ours = [name for name in handlers.named_by(coming, changed) if name in handlers.named_by(coming, named)]
    return list(dict.fromkeys(filter(None, [*ours, handlers.default(coming)])))


def _of_folders_left_behind(node: Node, containerd: Overlay, coming: Dump, named: Sequence[Key]) -> list[str]:
    """Warn of the files of others that containerd stops reading because the user has named another `config_path`."""
    if hosts_folders.key_in(coming) not in named:
        return []
    root = node.root
    before, after = (hosts_folders.read(values, containerd.release) for values in (containerd.present.values, coming))
    left = [folder for folder in before if root.resolved(folder) not in map(root.resolved, after)]
    registries = {folder: HostsFiles(root, [folder], {}, (), ()).of_others(folder) for folder in left}
    return [
        f"containerd no longer reads {folder}, which has the files of others for {some(names)}."
        for folder, names in registries.items()
        if names
    ]


def _matters_later(every: Mapping[str, Fragment]) -> bool:
    """Return whether a later run of another part has to know these fragments, although they change no setting now."""
    wished = every.values()
    holds_limit_back = any(fragment.leaves_limit for fragment in wished) and any(
        fragment.parallel_pulls for fragment in wished
    )
    # That run may change how containerd pulls, and then needs the mirrors' folder.
    return holds_limit_back or any(fragment.hosts_folder for fragment in wished)


def _check_cgroup_drivers(node: Node, present: Dump, coming: Dump, named: Sequence[Key]) -> None:
    driver = cgroup_driver.running(node.kubelet)
    problems = list(runtime_handlers.with_other_driver(present, coming, named, driver)) if driver else []
    if problems:
        raise ProvisionError("\n".join(problems))


def _restarting(node: Node, containerd: Overlay, why: str, socket: str, expected: Mapping[Key, str | None]) -> Action:
    containerd.check_restart()
    unit = containerd.unit
    change = Change(unit, "running", "restarted", why) if containerd.running else Change(unit, "down", "restarted")
    verify = partial(_verify, node, unit, socket, expected)
    verify_after_undo = partial(_verify, node, unit, socket, {}) if containerd.running else lambda since: None
    commands = [command("rm", "-f", node.root.path(start.ATTEMPT)), *restart_commands(unit)]
    return restart(node.run, change, verify, verify_after_undo, commands)._replace(stage=Stage.RUNTIME)


def _line(key: Key, before: Dump, after: Dump) -> Change:
    old, new = (dumped.text_at(values, *key) or None for values in (before, after))
    if key[-1] in _SECRET_NAMES or "headers" in key:
        old, new = old and HIDDEN, new and HIDDEN
    names = key[2:] if key[0] == "plugins" else key
    if key[:2] in tables.SERVERS:
        # Each of these plugins has an `address`.
        names = (key[1].rpartition(".")[2], *names)
    return Change(f"containerd {'.'.join(names)}", shown(old), shown(new))


def _recording(root: Root, every: Mapping[str, Fragment]) -> list[Action]:
    actions = write(root, _RECORD, fragments.as_text(every) if every else None, STORE.mode)
    return with_diff(actions, _RECORD, "", "# What the roles want of containerd changes.\n")


def _verify(node: Node, unit: str, socket: str, expected: Mapping[Key, str | None], since: float) -> None:
    """Wait for containerd to come up, and read the settings back. The proof then shows that it starts pods."""

    def is_ready(shown: Mapping[str, str]) -> bool:
        return shown["SubState"] == "running" and os.path.exists(node.root.path(socket))

    try:
        node.systemd.wait_for_start(unit, since, node.options.verify_timeout, is_ready)
    except ProvisionError as error:
        raise ProvisionError(f"containerd {error}. {_last_words(node, since, unit)}") from None
    _check_values(node, unit, socket, expected)


def _check_values(node: Node, unit: str, socket: str, expected: Mapping[Key, str | None]) -> None:
    # The test pod needs the new pause image.
    node.kubelet.forget_runtime()
    new = find_runtime(node.root, node.run, socket) if expected else None
    wrong = [key[-1] for key, value in expected.items() if not new or new.values.get(key) != value]
    if wrong:
        raise ProvisionError(f"containerd has restarted without our {some(wrong)}. See `journalctl -u {unit}`.")


def _last_words(node: Node, since: float, unit: str = "containerd.service") -> str:
    said = [line for line in node.systemd.journal(unit, since) if line.startswith("containerd: ")]
    return f"It said: {said[-1]}" if said else f"See `journalctl -u {unit}`."
