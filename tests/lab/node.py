"""A running lab node, as tests and the demo reach it."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shlex
import socket
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import addresses
from .admin import Admin
from .support import LabError, run, wait_for

FEATURES_DIR = "/etc/kubernetes/node-feature-discovery/features.d"
CUSTOM_DIR = "/etc/kubernetes/node-feature-discovery/custom.d"
HISTORY = "/var/lib/kubenode/history.json"
# On a busy machine, an emulated node can take two minutes to start a pod.
VERIFY_TIMEOUT = 300
REBOOT = "systemd-run --quiet --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot"
# With two emulated CPUs, a kernel that patches its own code now and then panics with this, before any program starts.
_SLIP_OF_THE_EMULATOR = b"Oops: int3"
SSH_OPTIONS = [
    "-F/dev/null",
    "-oStrictHostKeyChecking=no",
    "-oUserKnownHostsFile=/dev/null",
    "-oIdentitiesOnly=yes",
    "-oLogLevel=ERROR",
    "-oServerAliveInterval=10",
]


@dataclasses.dataclass
class Node:
    name: str
    folder: str
    ssh_port: int
    kubelet_port: int
    login: str
    """Ansible's user. Tests themselves come as root."""
    number: int
    """The last byte of its address."""
    is_uml: bool

    @property
    def address(self) -> str:
        return addresses.of_node(self.number)

    @property
    def pod_subnet(self) -> str:
        return addresses.of_pods(self.number)

    @property
    def mac(self) -> str:
        return addresses.mac(self.number)

    def run(self, command: str, stdin: str = "") -> str:
        """Run a shell command as root, and return what it printed."""
        # A login takes seconds under emulation, so commands share one connection. It ends when the machine does.
        shared = ["-oControlMaster=auto", "-oControlPersist=300", f"-oControlPath={self._socket}"]
        return run(*self._ssh, *shared, command, input=stdin, timeout=900)

    @contextlib.contextmanager
    def shell(self) -> Iterator[Callable[[str], None]]:
        """Give a way to run commands on a connection that is already open, for when time counts."""
        with subprocess.Popen(
            [*self._ssh, "sh -e"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:

            def send(command: str) -> None:
                print(f"{command}; echo done", file=process.stdin, flush=True)
                if not process.stdout or process.stdout.readline() != "done\n":
                    raise LabError(f"`{command}` failed on {self.name}.")

            send(":")
            yield send

    def write(self, path: str, text: str) -> None:
        self.run(f"mkdir -p {shlex.quote(str(Path(path).parent))} && cat > {shlex.quote(path)}", text)

    def copy(self, source: Path, path: str) -> None:
        self.feed(f"cat > {shlex.quote(path)} && chmod +x {shlex.quote(path)}", source)

    def feed(self, command: str, source: Path) -> None:
        """Run a command with a file of this machine as its input."""
        with source.open("rb") as stream:
            run(*self._ssh, command, stdin=stream)

    def boot_id(self) -> str | None:
        """Return None while the node does not answer."""
        try:
            return run(*self._ssh, "cat /proc/sys/kernel/random/boot_id", input="", timeout=900)
        except LabError:
            return None

    def reboot(self, cause: str = REBOOT) -> None:
        self.wait_for_boot_after(self.run(f"cat /proc/sys/kernel/random/boot_id; {cause}"))

    def wait_for_boot_after(self, before: str | None) -> None:
        """Wait until the node has another boot id than this, and its kubelet answers."""
        with contextlib.suppress(LabError):  # The reboot may have ended the shared connection already.
            run(*self._ssh, f"-oControlPath={self._socket}", "-Oexit")
        console = Path(self.folder, f"{self.name}.log")
        slips = [console.read_bytes().count(_SLIP_OF_THE_EMULATOR)]

        def has_booted() -> bool:
            slips.append(console.read_bytes().count(_SLIP_OF_THE_EMULATOR))
            if slips[-1] > slips[-2]:
                self.tell_emulator("system_reset")
            return self.boot_id() not in (None, before)

        wait_for(f"{self.name} to reboot", has_booted, timeout=300, interval=1)
        self.wait_for_kubelet()

    def tell_emulator(self, command: str) -> None:
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(f"{self.folder}/{self.name}.monitor")
            monitor.sendall(f"{command}\n".encode())
            answer = b""
            while answer.count(b"(qemu)") < 2 and (more := monitor.recv(4096)):
                answer += more

    def drop_ansibles_connection(self) -> None:
        """End the sshd below which a module runs."""
        parent = "pid=$(ps -o ppid= -p $pid)"
        module = "pid=$(pgrep --oldest --full '^/usr/bin/python3$')"
        self.run(f"set -e; {module}; until ps -o comm= -p $pid | grep -q ^sshd; do {parent}; done; kill $pid")

    def files(self) -> list[str]:
        """Describe every file that a run might touch, and the swap that is on.

        The history is left out, and so is its folder: they also tell of a change that was undone.
        """
        places = "/etc /usr/local /var/lib/kubenode/* /var/lib/kubelet/config.yaml /var/lib/rancher/*/agent/etc"
        lines = self.run(
            f"find {places} -path {Path(FEATURES_DIR).parent} -prune -o -printf '%p %m %l\\n' 2>/dev/null | sort;"
            f"find {places} -type f -size -4096k -exec md5sum {{}} + 2>/dev/null | sort; swapon --show=NAME"
        )
        return [line for line in lines.splitlines() if HISTORY not in line]

    def run_of(self, unit: str) -> str:
        """Return an id that changes whenever the unit starts."""
        return self.run(f"systemctl show --value --property=InvocationID {unit}").strip()

    def starts_of(self, unit: str) -> int:
        """Count the unit's starts in this boot."""
        return self.run("journalctl --boot --output=cat _PID=1").count(f"Started {unit}.service")

    def sysctls(self, *names: str) -> dict[str, str]:
        """Return the value of each key that the kernel has."""
        lines = self.run(f"sysctl --ignore {' '.join(names)}").splitlines()
        return {name: " ".join(value.split()) for name, _, value in (line.partition(" = ") for line in lines)}

    def images(self, only_pinned: bool = False) -> set[str]:
        selector = """'labels."io.cri-containerd.pinned"==pinned'""" if only_pinned else ""
        socket = "$(ls /run/containerd/containerd.sock /run/k3s/containerd/containerd.sock 2>/dev/null | tail -1)"
        return set(self.run(f"ctr --address={socket} --namespace=k8s.io images list --quiet {selector}").split())

    def history(self) -> list[Any]:
        return list(json.loads(self.run(f"cat {HISTORY}"))["entries"])

    def wait_for_undo(self) -> None:
        """Wait until the undo of a change that was killed has removed its unit."""
        list_units = "flock /run/kubenode.lock ls /etc/systemd/system"
        wait_for("the undoing", lambda: "kubenode-undo" not in self.run(list_units))

    def wait_for_kubelet(self) -> None:
        wait_for(f"the kubelet on {self.name}", self.kubelet_answers, interval=0.5)

    def kubelet_answers(self) -> bool:
        try:
            return bool(self.configz())
        except (OSError, LabError):
            return False

    def configz(self) -> Any:
        """Return the running kubelet's own account of its config, which only an admin may read."""
        return Admin(Path(self.folder), self.kubelet_port).call("GET", "/configz")["kubeletconfig"]

    def log_of(self, pod: str) -> str:
        """Return a pod's log, asked for as the API server does: at the Node's address, with a client certificate."""
        return str(Admin(Path(self.folder), self.kubelet_port).call("GET", f"/containerLogs/default/{pod}/main"))

    def host_variables(self) -> dict[str, object]:
        return {
            "ansible_host": "127.0.0.1",
            "ansible_port": self.ssh_port,
            "ansible_user": self.login,
            "ansible_ssh_private_key_file": self._key,
            "ansible_ssh_common_args": " ".join(SSH_OPTIONS),
            "ansible_ssh_timeout": 60,
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_pipelining": True,
            "kubelet_verify_timeout": VERIFY_TIMEOUT,
        }

    @property
    def _ssh(self) -> list[str]:
        return ["ssh", *SSH_OPTIONS, "-oConnectTimeout=20", "-i", self._key, "-p", str(self.ssh_port), "root@127.0.0.1"]

    @property
    def _socket(self) -> str:
        return f"{self.folder}/{self.name}.ssh"

    @property
    def _key(self) -> str:
        return f"{self.folder}/id_ed25519"
