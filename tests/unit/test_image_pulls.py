"""What the real containerd programs make of our files. Pulls themselves are tested on lab nodes."""

import re
from types import SimpleNamespace

import pytest

from lab import debian, planning
from lab.image import FILES
from lab.pki import Authority
from plugins.module_utils.engine.stages import Stage
from plugins.module_utils.host import commands
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.root import Root
from plugins.module_utils.kubelet import config, pull_limits
from plugins.module_utils.resources import containerd as owner
from plugins.module_utils.resources.containerd import Wish
from plugins.module_utils.runtime import downloads
from plugins.module_utils.runtime.overlay import Overlay, UnsafeError
from plugins.module_utils.runtime.settings import Runtime, dump

DIGEST = f"sha256:{'a' * 64}"
LIMIT = f"{downloads.TRANSFER}.max_concurrent_downloads"
INSTALLERS = (FILES / "etc/containerd/config.toml").read_text()
VERSION_3 = "version = 3\n[plugins.'io.containerd.cri.v1.images']\n"


@pytest.fixture
def containerd(machine, tmp_path):
    """Give the runtime of a Debian release, with this config, and its overlay."""

    def make(release, text):
        program = str(debian.program_of("containerd", "containerd", release))
        file = tmp_path / "config.toml"
        file.write_text(text)
        machine.write(str(file), text)
        command = [program, "--config", str(file)]
        machine.write("/usr/lib/systemd/system/containerd.service", f"[Service]\nExecStart={' '.join(command)}\n")
        values = dump(commands.run, program, str(file))
        runtime = Runtime("containerd", "", "", "", False, "", values, program, command, 7, "containerd.service")

        def run(*words):
            return "MainPID=7" if words[0] == "systemctl" else commands.run(*words)

        return runtime, Overlay(Root(str(machine.path)), run, runtime)

    return make


@pytest.mark.parametrize(
    ("text", "table"),
    [
        pytest.param(INSTALLERS, "transfer.v1.local", id="version 2"),
        pytest.param(VERSION_3, "transfer.v1.local", id="version 3"),
        pytest.param(f"{VERSION_3}discard_unpacked_layers = true\n", "cri.v1.images", id="the CRI pulls by itself"),
    ],
)
def test_containerd_2_gets_the_limit_in_the_table_that_it_heeds(containerd, text, table):
    runtime, overlay = containerd("forky", text)
    wanted = downloads.settings_for(runtime.values, 8)
    assert wanted == {f"plugins.io.containerd.{table}.max_concurrent_downloads": 24}
    assert "max_concurrent_downloads = 24" in overlay.files(wanted)["/etc/kubenode/containerd-pulls.toml"]


def test_containerd_1_needs_no_limit_and_a_file_that_would_reset_its_table_is_refused(containerd):
    runtime, overlay = containerd("trixie", INSTALLERS)
    assert downloads.settings_for(runtime.values, 8) == {}
    with pytest.raises(UnsafeError, match="would also change its BinaryName"):
        overlay.files({downloads.limit_of(runtime.values).key: 6})


@pytest.fixture
def settle(containerd, machine):
    """Carry out the owner's plan for these parts' wishes, but for the restart. Give the limit that containerd gets."""
    runtime, theirs = containerd("forky", INSTALLERS)
    ours = machine.at("/etc/kubenode/containerd-pulls.toml")

    def limit():
        return int(re.findall(r"downloads = (\d+)", ours.read_text())[0]) if ours.exists() else 3

    def run(**wanted):
        theirs.runtime = runtime._replace(values={**runtime.values, LIMIT: str(limit())})
        theirs.check_restart = lambda: None
        node = SimpleNamespace(root=Root(str(machine.path)), run=planning.runner(), containerd=theirs)
        for action in owner.plan(node, wanted).actions:
            if action.stage is not Stage.RESTARTS:
                action.apply()
        return limit()

    return run


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param(
            [({"kubelet": Wish({}, 8)}, 24), ({"image_pulls": Wish()}, 24), ({"kubelet": Wish()}, 3)], id="auto"
        ),
        pytest.param(
            [({"image_pulls": Wish({LIMIT: 6})}, 6), ({"kubelet": Wish({}, 8)}, 6), ({"image_pulls": Wish()}, 24)],
            id="a number wins",
        ),
        pytest.param(
            [({"kubelet": Wish({}, 8)}, 24), ({"image_pulls": Wish({LIMIT: None})}, 3), ({"kubelet": Wish({}, 8)}, 3)],
            id="unmanaged wins",
        ),
    ],
)
def test_a_part_that_a_run_leaves_out_keeps_its_share_of_containerds_settings(settle, machine, steps):
    assert [settle(**wanted) for wanted, _ in steps] == [limit for _, limit in steps]
    assert settle(kubelet=Wish(), image_pulls=Wish()) == 3
    assert not owner.is_in_use(Root(str(machine.path)))


@pytest.mark.parametrize(
    ("earlier", "afterwards"),
    [pytest.param(Wish({}, 8), 48, id="worked out"), pytest.param(Wish({LIMIT: 7}), 7, id="the user's number")],
)
def test_an_overlay_from_before_there_was_a_record_is_kept_as_what_it_was(settle, machine, earlier, afterwards):
    before = settle(image_pulls=earlier)
    machine.at("/var/lib/kubenode/containerd.json").unlink()
    assert settle(kubelet=Wish()) == before
    assert settle(kubelet=Wish({}, 16)) == afterwards


@pytest.mark.parametrize(
    ("release", "slots", "at_once", "limited_by"),
    [("forky", 7, 3, "runtime"), ("forky", 2, 2, "slots"), ("trixie", 7, 7, "slots"), ("trixie", 20, 10, "rate")],
)
def test_the_facts_say_what_limits_pulls(containerd, release, slots, at_once, limited_by):
    found = pull_limits.limits(
        config.with_defaults({"maxParallelImagePulls": slots}), containerd(release, INSTALLERS)[0]
    )
    assert (found["at_once"], found["limited_by"]) == (at_once, limited_by)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        (" me/app:1 ", "docker.io/me/app:1"),
        ("index.docker.io/nginx:1", "docker.io/library/nginx:1"),
        ("localhost/app", "localhost/app:latest"),
        (f"example.com:5000/a/b:1@{DIGEST}", f"example.com:5000/a/b@{DIGEST}"),
    ],
)
def test_an_image_gets_the_name_that_a_pod_would_find(given, stored):
    assert planning.request({"image_pulls_preload": [given]}).parts["image_pulls"]["preload"] == [stored]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " "])
def test_a_certificate_is_the_same_with_any_line_ends(tmp_path, line_end):
    text = Authority(tmp_path).certificate.read_text()
    mirror = {"url": "https://m.example.com/", "ca": text.replace("\n", line_end)}
    found = planning.request({"image_pulls_mirrors": {"docker.io": mirror}}).parts["image_pulls"]["mirrors"]
    assert found == {"docker.io": [{"url": "https://m.example.com", "ca": text}]}


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"image_pulls_max_downloads": 0}, "from 1 to 1024"),
        ({"image_pulls_preload": ["--help"]}, "Name an image as a pod does"),
        ({"image_pulls_preload": ["me:hunter2@example.com/app"]}, "with a login"),
        ({"image_pulls_mirrors": {"../etc": ["https://a"]}}, "is no registry"),
        ({"image_pulls_mirrors": {"docker.io": ["mirror.example.com"]}}, "such as https://"),
        ({"image_pulls_mirrors": {"docker.io": ["https://me:hunter2@a"]}}, "holds a login"),
        ({"image_pulls_mirrors": {"docker.io": [{"url": "https://a", "ca": "ca.pem"}]}}, "lookup('file'"),
        ({"image_pulls_mirrors": {"docker.io": [{"url": "https://a", "ca": "PRIVATE KEY hunter2"}]}}, "private key"),
    ],
)
def test_a_bad_value_is_refused_and_no_secret_is_shown(given, says):
    with pytest.raises(ProvisionError) as refusal:
        planning.request(given)
    assert (says in str(refusal.value), "hunter2" in str(refusal.value)) == (True, False)
