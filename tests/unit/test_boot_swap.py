"""The swap that the next boot turns on, on a copy of a machine. A lab node shows the same with systemd asked."""

import pytest

from plugins.module_utils.host.root import Root
from plugins.module_utils.swap import boot

UNITS = "/etc/systemd/system"
LATE = "/run/systemd/generator.late"
FSTAB = {"/etc/fstab": "/dev/vdb1 none swap defaults 0 0\n"}
ZRAM = {"/usr/lib/systemd/system-generators/zram-generator": "", "/usr/lib/systemd/zram-generator.conf": "[zram0]\n"}
MASKED = "/dev/null"


def enabled(name, text, place=UNITS):
    return {f"{place}/{name}": text, f"{place}/multi-user.target.wants/{name}": ""}


@pytest.mark.parametrize(
    ("files", "found"),
    [
        pytest.param(FSTAB, ["/dev/vdb1 in /etc/fstab"], id="fstab"),
        pytest.param({**FSTAB, f"{UNITS}/dev-vdb1.swap": MASKED}, [], id="its unit is masked"),
        pytest.param(
            {"/etc/fstab": "UUID=a-b none swap sw 0 0", f"{UNITS}/dev-disk-by\\x2duuid-a\\x2db.swap": MASKED},
            [],
            id="masked by its UUID",
        ),
        pytest.param(
            {**FSTAB, **enabled("off.service", "[Service]\nExecStart=/sbin/swapoff -a")}, [], id="a swapoff unit"
        ),
        pytest.param(
            {**FSTAB, f"{UNITS}/off.service": "[Service]\nExecStart=/sbin/swapoff -a"},
            ["/dev/vdb1 in /etc/fstab"],
            id="one that is not enabled",
        ),
        pytest.param(
            {f"{LATE}/dev-sda4.swap": "[Swap]\nWhat=/dev/sda4\n", f"{LATE}/swap.target.wants/dev-sda4.swap": ""},
            ["dev-sda4.swap"],
            id="the GPT generator",
        ),
        pytest.param(enabled("a.swap", "[Swap]", "/usr/lib/systemd/system"), ["a.swap"], id="enabled below /usr/lib"),
        pytest.param(
            {**enabled("own.service", "[Service]"), f"{UNITS}/own.service.d/a.conf": "ExecStartPre=swapon /a"},
            ["own.service"],
            id="a drop-in that runs swapon",
        ),
        pytest.param(enabled("zramswap.service", "[Service]"), ["zramswap.service"], id="zram-tools"),
        pytest.param(enabled("own.service", "ExecStart=swapon /a"), ["own.service"], id="a service that runs swapon"),
        pytest.param(
            {**ZRAM, "/etc/systemd/zram-generator.conf": ""}, [], id="an empty file hides the package's zram config"
        ),
        pytest.param(
            {**ZRAM, "/etc/systemd/zram-generator.conf": "", "/etc/systemd/zram-generator.conf.d/a.conf": "[zram1]"},
            ["zram in /etc/systemd/zram-generator.conf.d/a.conf"],
            id="a zram drop-in",
        ),
        pytest.param(
            {**ZRAM, "/etc/systemd/zram-generator.conf": "[zram0]\nmount-point = /tmp"}, [], id="zram for files"
        ),
        pytest.param({**FSTAB, "/var/spool/cron/crontabs/root": "@reboot /sbin/swapoff -a\n"}, [], id="root's crontab"),
        pytest.param({**FSTAB, "/var/spool/cron/root": "@reboot swapoff --all"}, [], id="Red Hat's crontab"),
        pytest.param({**FSTAB, "/etc/cron.d/k8s": "@reboot root sleep 1; swapoff -a"}, [], id="cron.d"),
        pytest.param(
            {
                **FSTAB,
                "/etc/crontab": "# @reboot root swapoff -a\n0 3 * * * root swapoff -a",
                "/etc/rc.local": "swapoff -a",
            },
            ["/dev/vdb1 in /etc/fstab"],
            id="a comment, a nightly job and a script that may not be run",
        ),
        pytest.param({**ZRAM, "/proc/cmdline": "ro systemd.zram=0"}, [], id="zram is off on the command line"),
        pytest.param({**FSTAB, "/proc/cmdline": "ro systemd.swap=no"}, [], id="swap is off on the command line"),
        pytest.param({"/etc/fstab": "/swap.img none swap sw 0 0"}, [], id="a file that was deleted"),
        pytest.param(enabled("a.swap", "[Swap]\nWhat=/a"), [], id="the unit of a file that was deleted"),
        pytest.param({**FSTAB, "/dev/disk/by-id/a": ""}, [], id="a partition that was deleted"),
        pytest.param(
            {"/etc/fstab": "/my\\040swap none swap sw 0 0", "/my swap": ""},
            ["/my\\040swap in /etc/fstab"],
            id="a blank",
        ),
        pytest.param({"/etc/systemd/zram-generator.conf": "[zram0]"}, [], id="a config whose generator is gone"),
    ],
)
def test_swap_at_the_next_boot(machine, files, found):
    for path, text in files.items():
        written = machine.write(path, text)
        if text == MASKED:
            written.unlink()
            written.symlink_to(MASKED)
    assert boot.at_boot(Root(str(machine.path))) == found


def test_systemd_is_asked_for_its_units_only_if_one_could_concern_swap(machine):
    asked = []
    root = Root(str(machine.path), run=lambda *command: asked.append(command) or "")
    assert (boot.at_boot(root), asked) == ([], [])
    machine.write(f"{UNITS}/own.service", "ExecStart=swapon /a")
    boot.at_boot(root)
    assert asked
