import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lab import planning
from lab.root_folder import RootFolder
from plugins.module_utils.host.errors import ProvisionError
from plugins.module_utils.host.files import FileChange
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.label_files import managed
from plugins.module_utils.nfd.label_files.folder import FEATURES_DIR, Folder
from plugins.module_utils.nfd.labels import names
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.worker.config import config_file
from plugins.plugin_utils.inputs.feature_files import label_file
from plugins.plugin_utils.inputs.variables import Variables

ONLY_FILES = config_file.parse({"core": {"featureSources": ["local"]}}, "the test").labels
PAST, FUTURE = "# +expiry-time=2001-01-01T00:00:00Z", "# +expiry-time=2999-01-01T00:00:00+02:00"


def report(machine):
    return collect(Root(str(machine.path)), ONLY_FILES)


def labels(machine):
    return {name.removeprefix("feature.node.kubernetes.io/"): value for name, value in report(machine).values().items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("gpu", {"gpu": "true"}, id="a bare key is true"),
        pytest.param("gpu=", {"gpu": ""}, id="a value may be empty"),
        pytest.param("  gpu = a100 \n\n# b=1", {"gpu": "a100"}, id="blanks and comments are skipped"),
        pytest.param("a=1\na=2", {"a": "2"}, id="the later line wins"),
        pytest.param(f"a\n{PAST}\nb\nc\n{FUTURE}\nd", {"a": "true", "d": "true"}, id="an expiry lasts until the next"),
        pytest.param("a\n# +no-label\na\nb", {"b": "true"}, id="no-label is for one line"),
        pytest.param("# kubenode-boot-id=first-boot\na", {"a": "true"}, id="this boot's labels count"),
        pytest.param("# kubenode-boot-id=other\na", {}, id="another boot's do not"),
        pytest.param("a\n" + "#" * 65534, {"a": "true"}, id="64 KiB is read"),
        pytest.param("a\n" + "#" * 65535, {}, id="one byte more is not"),
    ],
)
def test_label_files_read_as_in_stock_nfd(machine, text, expected):
    (machine.features_dir / "file").write_text(text)
    assert labels(machine) == expected


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"a=1\r\nb=2\r\n", id="CRLF"),
        pytest.param(b"a=1\rb=2\r", id="CR"),
        pytest.param("a=1\nb=2".encode("utf-8-sig"), id="UTF-8 BOM"),
        pytest.param("a=1\r\nb=2".encode("utf-16"), id="UTF-16"),
        pytest.param(b"# caf\xe9\na=1\nb=2", id="a Latin-1 comment"),
    ],
)
def test_files_as_editors_save_them_give_the_same_labels(machine, content):
    (machine.features_dir / "file").write_bytes(content)
    assert (labels(machine), report(machine).warnings) == ({"a": "1", "b": "2"}, [])


def test_the_later_file_wins_unless_it_is_hidden_or_a_leftover(machine):
    for name in ("a", "b", "b~", "b.dpkg-old", ".z"):
        (machine.features_dir / name).write_text(f"x={len(name)}{name[0]}")
    (machine.features_dir / "dangling").symlink_to("nowhere")
    (machine.features_dir / "folder").mkdir()
    assert labels(machine) == {"x": "1b"}


def test_no_bytes_crash_the_reader_or_give_a_bad_label(tmp_path):
    machine = RootFolder(tmp_path)
    pieces = st.binary(max_size=4) | st.sampled_from([b"a", b"=", b"\n", b"/", b"\xff\xfe", b"# +", PAST.encode()])

    @given(st.lists(pieces, max_size=12).map(b"".join))
    def check(content):
        (machine.features_dir / "file").write_bytes(content)
        found = report(machine)
        assert not any(names.problem(name, value) for name, value in found.values().items())
        assert json.dumps([found.features, found.warnings], ensure_ascii=False).encode()

    check()


def test_a_rewrite_that_keeps_size_and_time_is_noticed(tmp_path):
    folder = Folder(str(tmp_path), bytes.decode, 100)
    for value in "12":
        (tmp_path / "file").write_text(f"a={value}")
        os.utime(tmp_path / "file", (0, 0))
        folder.read()
        assert folder.files == {"file": f"a={value}"}


@pytest.mark.parametrize(
    ("count", "size", "message"),
    [(5001, 0, "It holds over 5000 files"), (65, 65536, "Its files hold over 4194304 bytes")],
)
def test_a_folder_past_the_limits_is_refused_and_its_labels_count_as_unknown(machine, count, size, message):
    for number in range(count):
        (machine.features_dir / str(number)).write_bytes(b"#" * size)
    found = report(machine)
    assert message in found.warnings[0]
    assert found.unread == {"local"}


@pytest.mark.parametrize(
    ("swaps", "steady"), [pytest.param(1, True, id="once"), pytest.param(99, False, id="without end")]
)
def test_files_that_are_swapped_during_a_read_are_read_again_or_marked_unsteady(machine, swaps, steady):
    versions = []

    def swap(content=b""):
        if len(versions) <= swaps:
            versions.append(machine.path / f"v{len(versions)}")
            for name in "ab":
                machine.write(f"{versions[-1].name}/{name}", versions[-1].name)
            machine.at("new").symlink_to(versions[-1])
            machine.at("new").rename(machine.at("current"))
        return content

    swap()
    for name in "ab":
        (machine.features_dir / name).symlink_to(machine.at(f"current/{name}"))
    folder = Folder(str(machine.features_dir), swap, 100)
    folder.read()
    assert (folder.is_steady, folder.files["a"] == folder.files["b"]) == (steady, steady)


def write(machine, entry, now=0.0, boot="first-boot", purge=False):
    root = Root(str(machine.path))
    file = label_file(Variables({}.get), "ours", entry)
    contents = managed.contents(root, FEATURES_DIR, [file], purge, now, boot)
    changes = [FileChange.plan(root.path(path), content) for path, content in contents.items()]
    for change in changes:
        change.apply()
    return any(change.changed for change in changes)


def test_a_duration_is_renewed_only_once_it_is_over_or_the_labels_change(machine):
    entry = {"labels": {"a": 1}, "expires": "1h"}
    assert [write(machine, entry, now) for now in (0, 3599, 3600)] == [True, False, True]
    assert write(machine, {**entry, "labels": {"a": 2}}, 3660)
    assert "# +expiry-time=1970-01-01T02:01:00Z\na=2\n" in (machine.features_dir / "ours").read_text()


def test_expires_reboot_lasts_one_boot(machine):
    entry = {"labels": {"a": 1}, "expires": "reboot"}
    assert [write(machine, entry, time.time()) for _ in range(2)] == [True, False]
    assert labels(machine) == {"a": "1"}
    machine.write("/proc/sys/kernel/random/boot_id", "second-boot\n")
    assert labels(machine) == {}


def test_purge_removes_only_files_that_we_wrote(machine):
    (machine.features_dir / "gfd").write_text("nvidia.com/gpu.count=8\n")
    (machine.features_dir / "old").write_text(f"{managed.HEADER}\na=1\n")
    write(machine, {"labels": {"a": 1}}, purge=True)
    assert sorted(os.listdir(machine.features_dir)) == ["gfd", "ours"]


@pytest.mark.parametrize(("count", "size", "says"), [(5000, 1, "5001 files"), (64, 65536, r"4194\d+ bytes")])
def test_a_folder_is_not_filled_past_what_the_worker_reads_and_may_still_shrink(machine, count, size, says):
    for number in range(count):
        (machine.features_dir / str(number)).write_text("#" * size)
    with pytest.raises(ProvisionError, match=f"would hold {says}"):
        planning.converge(machine, {"feature_files": {"more": {"labels": {"a": 1}}}})
    assert not (machine.features_dir / "more").exists()
    planning.converge(machine, {"feature_files": {"more": {"labels": {"a": 1}}, "0": {"state": "absent"}}})
    assert (machine.features_dir / "more").exists()


def test_a_label_that_a_later_file_overrides_is_refused_with_that_files_name(machine):
    planning.converge(machine, {"feature_files": {"zone": {"labels": {"example.com/zone": "a"}}}})
    renamed = {"feature_files": {"place": {"labels": {"example.com/zone": "b"}}}}
    with pytest.raises(
        ProvisionError, match=r"zone=b of the label file place .*features\.d/zone comes later .* absent"
    ):
        planning.converge(machine, renamed)
    assert os.listdir(machine.features_dir) == ["zone"]
    planning.converge(machine, {**renamed, "feature_files_purge": True})
    assert labels(machine) == {"example.com/zone": "b"}


@pytest.mark.parametrize(("other", "value"), [("earlier", "a"), ("zz-same", "b")])
def test_a_file_that_does_not_change_the_outcome_is_no_obstacle(machine, other, value):
    (machine.features_dir / other).write_text(f"example.com/zone={value}")
    planning.converge(machine, {"feature_files": {"place": {"labels": {"example.com/zone": "b"}}}})
    assert labels(machine) == {"example.com/zone": "b"}


@pytest.mark.parametrize(
    "worker",
    [
        {"nfd_worker_config": {"core": {"labelSources": ["cpu"]}}},
        {"nfd_worker_config": {"core": {"labelWhiteList": "^cpu"}}},
        {"nfd_worker_label_policy": {"denyLabelNs": ["*"]}},
    ],
    ids=["its sources", "its white list", "its policy"],
)
def test_a_label_that_the_workers_settings_leave_out_is_refused(machine, worker):
    machine.at("/run/systemd/system").mkdir(parents=True)
    spec = planning.node_spec({"feature_files": {"rack": {"labels": {"example.com/row": "r2"}}}, **worker})
    with pytest.raises(
        ProvisionError, match="row=r2 of the label file rack would not reach the Node, because the worker"
    ):
        planning.plan(machine, spec)
