"""Takes the place of ssh for a stand-in node: it runs the module on its input, but on a folder and with a fake systemd.

The arguments are a folder for compiled code, and the node's folder. Each line of its file `faults` makes the commands
that hold that text fail. With a file `lost`, the connection drops as soon as a change begins, and with `unreachable`
there is none.
"""

from __future__ import annotations

import importlib
import json
import re
import runpy
import subprocess
import sys
import time
import uuid
import zipfile
from pathlib import Path
from typing import Any

FOLDER = Path(sys.argv.pop())
COMPILED = Path(sys.argv.pop(), sys.implementation.cache_tag)
WORKER = "kubenode-nfd-worker.service"
_UTILS = "ansible_collections.kubenode.provision.plugins.module_utils"
# The undo of a change is made of these. They get only paths below the folder.
_REAL = ("sh", "rm", "rmdir", "ln", "chmod", "chown")
_STOPPED = {"MainPID": "0", "ActiveState": "inactive", "SubState": "dead", "StatusText": "", "InvocationID": ""}
_ALWAYS = {"NeedDaemonReload": "no", "LoadState": "", "Job": "", "InactiveExitTimestampMonotonic": "0"}
_run_module = runpy.run_module


def _code(name: str) -> Any:
    """Import a module of the node's code. An internal module has its code from a bundle."""
    return importlib.import_module(f"{'kubenode' if _IS_BUNDLED else _UTILS}.{name}")


def _fake_run(*command: str) -> str:
    if "--exit-on-lock-contention" in command:
        raise _code("host.errors").CommandError("It is vetted.", "no lock file specified")
    line = " ".join(command)
    if "show" not in command and "--version" not in command:
        with (FOLDER.parent / "events").open("a") as events:
            events.write(f"{FOLDER.name} {line}\n")
    faults = FOLDER / "faults"
    if faults.exists() and any(fault in line for fault in faults.read_text().splitlines()):
        raise _code("host.errors").ProvisionError(f"`{line}` failed: a planted fault.")
    if line.endswith("systemctl reboot"):
        (FOLDER / "proc/sys/kernel/random/boot_id").write_text(uuid.uuid4().hex)
        for file in filter(Path.is_file, (FOLDER / "run").iterdir()):
            file.unlink()
    if command[0] in _REAL:
        subprocess.run(command, check=False)
    if command[0] == "systemctl":
        return _systemctl(command[1], command[-1])
    return "Kubernetes v1.34.3" if "--version" in command else ""


def _systemctl(verb: str, unit: str) -> str:
    state_file = FOLDER / "worker-state"
    state = json.loads(state_file.read_text()) if unit == WORKER and state_file.exists() else dict(_STOPPED)
    if unit == WORKER and verb == "stop":
        state = _STOPPED
    elif unit == WORKER and verb in ("start", "restart", "reload"):
        state = {"MainPID": "7", "ActiveState": "active", "SubState": "running", **_started_worker()}
    if unit == "kubelet.service" and (FOLDER / "proc/100").exists():
        state = {**state, "MainPID": "100", "ActiveState": "active", "SubState": "running"}
    if unit == WORKER and verb != "show":
        state_file.write_text(json.dumps(state))
    return "".join(f"{key}={value}\n" for key, value in {**_ALWAYS, **state}.items())


def _started_worker() -> dict[str, str]:
    (service,) = (module for name, module in sys.modules.items() if name.endswith(".worker.service"))
    (FOLDER / "proc/7").mkdir(exist_ok=True)
    (FOLDER / "proc/7/environ").write_text(service.mark_of((FOLDER / "etc/systemd/system" / WORKER).read_text()))
    (FOLDER / "proc/7/comm").write_text("python3\n")
    main = zipfile.ZipFile(FOLDER / service.PROGRAM[1:]).read("__main__.py").decode()
    config = (FOLDER / "etc/kubenode/nfd-worker.conf").read_text()
    status = service.status(re.findall(r'revision="(\w+)"', main)[0], config)
    started = f"{time.monotonic() * 1e6:.0f}"
    return {"StatusText": status, "InvocationID": uuid.uuid4().hex, "InactiveExitTimestampMonotonic": started}


def _turn_to_the_folder() -> None:
    make_root = _code("host.root").Root.__init__
    make_root.__defaults__ = (str(FOLDER), *make_root.__defaults__[1:])
    _code("host.commands").run = _fake_run


def _run_module_on_the_folder(mod_name: str, **options: Any) -> Any:
    bundle = importlib.import_module(f"{_UTILS}.bundle")
    offer = bundle.offer

    def offer_and_turn(*arguments: Any) -> None:
        offer(*arguments)
        _turn_to_the_folder()

    vars(bundle).update(COMPILED=str(COMPILED / "bundle"), offer=offer_and_turn)
    if not _IS_BUNDLED:
        _turn_to_the_folder()
    return _run_module(mod_name, **options)


def _compile_as_lab_nodes_do() -> None:
    sys.path.append(str(Path(__file__).parents[1] / "rootfs/usr/lib/python3/dist-packages"))
    sys.dont_write_bytecode = True
    vars(importlib.import_module("lab_compile_cache"))["FOLDER"] = COMPILED
    sys.path.pop()


def _guard(event: str, arguments: Any) -> None:
    """Refuse what would provision this machine, whatever goes wrong above."""
    if event == "subprocess.Popen" and arguments[1][0] not in _REAL:
        raise SystemExit(f"A stand-in node must not run {arguments[1]}.")
    writes = event in ("os.mkdir", "os.remove", "os.rename") or (event == "open" and arguments[2] & 0o103)
    if writes and re.match(r"/(etc|usr|run|var/lib|proc/sys)/", str(arguments[0])):
        raise SystemExit(f"A stand-in node must not write {arguments[0]}.")


payload = sys.stdin.read()
_IS_BUNDLED = '"_code": ' in payload
is_change = not re.search(r'"step": "(plan|lock|renew|unlock|look\w*|judge|owe_reboot|tell_\w+)"', payload)
if (FOLDER / "unreachable").exists() or ((FOLDER / "lost").exists() and is_change):
    sys.stderr.write("Connection closed by a planted fault")
    sys.exit(255)
with (FOLDER.parent / "events").open("a") as log:
    log.write(f"{FOLDER.name} {'visit' if 'modules._visit' in payload else 'module'}\n")
runpy.run_module = _run_module_on_the_folder
_compile_as_lab_nodes_do()
sys.addaudithook(_guard)
exec(compile(payload, "module", "exec"), {"__name__": "__main__"})
