"""A folder that looks like a kubeadm node to code that takes a root."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path

import yaml

from .image import FILES
from .node import FEATURES_DIR

KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
KUBESPRAY_CONFIG = "/etc/kubernetes/kubelet-config.yaml"
KUBELET = ["/usr/bin/kubelet", f"--config={KUBELET_CONFIG}", "--kubeconfig=/etc/kubernetes/kubelet.conf"]
_BOOTED = time.time() - 1000


class RootFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._starts: set[int] = set()
        self.features_dir = path / FEATURES_DIR[1:]
        self.features_dir.mkdir(parents=True)
        shutil.copytree(FILES / "usr/lib/systemd", path / "usr/lib/systemd")
        self.write("/proc/sys/kernel/osrelease", "6.1.0-13-amd64\n")
        self.write("/proc/sys/kernel/random/boot_id", "first-boot\n")
        self.write("/proc/meminfo", "MemTotal: 4194304 kB\nMemAvailable: 1048576 kB\n")
        self.write("/etc/os-release", 'ID=debian\nVERSION_ID="12"\n')
        self.write("/sys/fs/cgroup/cgroup.controllers", "cpu memory\n")
        self.write("/proc/cpuinfo", "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nflags: fpu sse aes\n")
        self.write("/boot/config-6.1.0-13-amd64", "CONFIG_NO_HZ_IDLE=y\n")
        self.write("/lib/modules/6.1.0-13-amd64/modules.builtin", "kernel/fs/ext4/ext4.ko\n")
        self.add_device(
            "/proc/sys/vm", {"swappiness": "60", "min_free_kbytes": "45056", "watermark_scale_factor": "10"}
        )
        for folder in ("/run", "/sys/block", "/sys/class/net", "/sys/bus/pci/devices"):
            self.at(folder).mkdir(parents=True)
        self.set_swap()
        self.set_kubelet_config()

    def at(self, inside: str) -> Path:
        return self.path / inside.lstrip("/")

    def write(self, inside: str, text: str) -> Path:
        path = self.at(inside)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_text(text)
        return draft.replace(path)

    def add_device(self, folder: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            self.write(f"{folder}/{name}", f"{text}\n")

    def add_pci(self, address: str, kind: str, vendor: str, **more: str) -> None:
        ids = {
            "class": f"{kind}00",
            "vendor": vendor,
            "device": "20b0",
            "subsystem_vendor": vendor,
            "subsystem_device": "0001",
        }
        self.add_device(f"/sys/bus/pci/devices/{address}", {**{name: f"0x{ids[name]}" for name in ids}, **more})

    def set_swap(self, *paths: str, used_kib: int = 0) -> None:
        rows = "".join(f"{path}\tfile\t524284\t{used_kib}\t-2\n" for path in paths)
        self.write("/proc/swaps", f"Filename\tType\tSize\tUsed\tPriority\n{rows}")

    def set_kubelet_config(self, **fields: object) -> None:
        self.write(KUBELET_CONFIG, yaml.safe_dump({"kind": "KubeletConfiguration", **fields}))

    def lay_out_as_kubespray(self, **fields: object) -> None:
        """Put Kubespray's unit in the place of kubeadm's, with these fields in its file."""
        self.write("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", "")
        start = "/usr/local/bin/kubelet $KUBELET_API_SERVER $KUBELET_ARGS"
        self.write(
            "/etc/systemd/system/kubelet.service",
            f"[Service]\nEnvironmentFile=-/etc/kubernetes/kubelet.env\nExecStart={start}\n",
        )
        flags = (
            f"--config={KUBESPRAY_CONFIG} --kubeconfig=/etc/kubernetes/kubelet.conf --v=2 --node-ip=10.0.0.1,fd00::1"
        )
        self.write("/etc/kubernetes/kubelet.env", f'KUBELET_ARGS="{flags} --hostname-override=node1"\n')
        self.write(KUBESPRAY_CONFIG, yaml.safe_dump({"kind": "KubeletConfiguration", **fields}))

    def start_kubelet(self, pid: int = 100, command: list[str] = KUBELET, age: float = 0, serving: bool = True) -> None:
        """Show a kubelet in /proc, in place of any other."""
        self.stop_kubelet()
        uptime = time.time() - _BOOTED
        self.write("/proc/uptime", f"{uptime:.2f} 0\n")
        started = int((uptime - age) * os.sysconf("SC_CLK_TCK"))
        # Two starts within one tick of the clock would pass for one process.
        while started in self._starts:
            started -= 1
        self._starts.add(started)
        self.write(f"/proc/{pid}/stat", f"{pid} (kubelet) S {'0 ' * 18}{started} 0\n")
        self.write(
            f"/proc/{pid}/net/tcp", "sl local rem st\n" + ("0: 0100007F:2808 00000000:0000 0A\n" if serving else "")
        )
        self.write(f"/proc/{pid}/cmdline", "\0".join([*command, ""]))

    def stop_kubelet(self) -> None:
        for process in self.at("/proc").glob("[0-9]*"):
            if not (process / "exe").is_symlink():  # That is the runtime.
                shutil.rmtree(process)
