"""Runs on a lab node: a stand-in for the agent of k3s or RKE2, around a real kubelet and containerd.

It is read from standard input and takes its name from the environment, so that its command line can be theirs.
"""

from __future__ import annotations

import ctypes
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import yaml

NAME = os.environ["STAND_IN"]
SOCKET = "/run/k3s/containerd/containerd.sock"
LOG_FLAGS = ("log-file", "log-file-max-size", "logtostderr", "alsologtostderr", "stderrthreshold")


def read_settings() -> dict[str, list[str]]:
    """Merge the config file and its drop-ins. A file that does not parse ends the service."""
    main = Path(os.environ.get(f"{NAME.upper()}_CONFIG_FILE") or f"/etc/rancher/{NAME}/config.yaml")
    settings: dict[str, list[str]] = {}
    for path in filter(Path.exists, [main, *sorted(Path(f"{main}.d").glob("*.yaml"))]):
        for key, value in (yaml.safe_load(path.read_text()) or {}).items():
            earlier = settings.get(key[:-1], []) if key.endswith("+") else []
            settings[key.rstrip("+")] = earlier + (value if isinstance(value, list) else [value])
    return settings


def prepare(agent: Path, arguments: list[str]) -> list[str]:
    """Write their drop-in, and return the kubelet's flags."""
    for folder in ("etc/kubelet.conf.d", "logs"):
        (agent / folder).mkdir(parents=True, exist_ok=True)
    (agent / "kubelet.kubeconfig").write_text(Path("/etc/kubernetes/kubelet.conf").read_text())
    (agent / f"etc/kubelet.conf.d/00-{NAME}-defaults.conf").write_text(Path("/opt/stand-in/defaults").read_text())
    flags = {"config-dir": f"{agent}/etc/kubelet.conf.d", "kubeconfig": f"{agent}/kubelet.kubeconfig"}
    flags.update({"read-only-port": "0"} if NAME == "k3s" else {})
    flags.update((key.rstrip("+-"), value) for key, _, value in (each.partition("=") for each in arguments))
    return [f"--{key}={value}" for key, value in sorted(flags.items()) if NAME == "k3s" or key not in LOG_FLAGS]


def end_with_parent() -> None:
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)


def start_containerd(agent: Path) -> None:
    """Write its config anew, and start it from the data folder. Only for containerd 2 is there a folder of drop-ins."""
    programs, config = agent.with_name("data") / "lab/bin", agent / "etc/containerd/config.toml"
    if not programs.exists():
        programs.mkdir(parents=True)
        config.parent.mkdir(parents=True)
        (agent / "containerd").symlink_to("/var/lib/containerd")
        for name in ("containerd", "ctr"):
            os.link(f"/usr/bin/{name}", programs / name)
    text = subprocess.check_output(["containerd", "config", "dump"], text=True)
    imports = [f"{config.parent}/config-v3.toml.d/*.toml"] if "version = 2" not in text else []
    text = re.sub("(?m)^imports = .*", f"imports = {imports}", text.replace("/run/containerd/containerd.sock", SOCKET))
    config.write_text(re.sub("config_path = .*", f'config_path = "{config.parent}/certs.d"', text, count=1))
    command = ["containerd", "-c", str(config)]
    process = subprocess.Popen(command, executable=programs / "containerd", preexec_fn=end_with_parent)
    while socket.socket(socket.AF_UNIX).connect_ex(SOCKET):
        time.sleep(0.5)
    if NAME == "k3s":
        # It wipes the command line of each process of its program.
        start, end = map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[47:49])
        with open(f"/proc/{process.pid}/mem", "r+b", buffering=0) as memory:
            memory.seek(start)
            memory.write(b"containerd ".ljust(end - start, b"\0"))


def run_k3s(flags: list[str]) -> None:
    """Run the kubelet as k3s does.

    The kubelet is part of k3s. So here it has a name that nothing looks for, and they end together.
    """
    sys.exit(subprocess.call(["/opt/stand-in/embedded", *flags], preexec_fn=end_with_parent))


def run_k3s_with_a_log(log: str) -> None:
    """Run as k3s does when it has a log file.

    k3s then starts itself anew as a child, and the main process only passes the child's output on.
    """
    environment = {**os.environ, "STAND_IN_CHILD": "1"}
    with open("/opt/stand-in/rancher.py") as source, open(log, "a") as output:
        child = subprocess.Popen(
            ["/usr/local/bin/k3s agent"],
            executable="/proc/self/exe",
            env=environment,
            stdin=source,
            stdout=output,
            stderr=output,
            preexec_fn=end_with_parent,
        )
    wait = f"import os, sys; sys.exit(os.waitpid({child.pid}, 0)[1] and 1)"
    os.execv("/proc/self/exe", ["/usr/local/bin/k3s init", "-c", wait])


def run_rke2(agent: Path, flags: list[str]) -> None:
    """Run the kubelet as RKE2 does. RKE2 outlives its kubelet, and starts it again with the same flags."""
    program = agent.with_name("bin") / "kubelet"
    if not program.exists():
        program.parent.mkdir(exist_ok=True)
        os.link("/usr/bin/kubelet", program)
    while True:
        with (agent / "logs/kubelet.log").open("a") as log:
            subprocess.call(["kubelet", *flags], executable=program, stdout=log, stderr=log, preexec_fn=end_with_parent)
        time.sleep(5)


settings = read_settings()
folder = Path(settings.get("data-dir", [f"/var/lib/rancher/{NAME}"])[-1], "agent")
if NAME == "rke2":
    start_containerd(folder)
    run_rke2(folder, prepare(folder, settings["kubelet-arg"]))
elif "log" in settings and "STAND_IN_CHILD" not in os.environ:
    run_k3s_with_a_log(settings["log"][-1])
else:
    start_containerd(folder)
    run_k3s(prepare(folder, settings["kubelet-arg"]))
