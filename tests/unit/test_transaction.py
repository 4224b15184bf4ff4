import os

import pytest

from plugins.module_utils.change.transaction import Step, execute, write
from plugins.module_utils.host.errors import ChangeError
from plugins.module_utils.host.files import FileChange, put


def fail():
    raise OSError("Disk on fire.")


def test_a_failure_undoes_the_begun_steps_in_reverse():
    log = []
    steps = [Step(lambda n=n: log.append(f"do {n}"), lambda n=n: log.append(f"undo {n}")) for n in range(4)]
    steps[2] = steps[2]._replace(do=fail)
    with pytest.raises(ChangeError, match=r"Disk on fire\.\nThe change was undone"):
        execute(steps)
    assert log == ["do 0", "do 1", "undo 2", "undo 1", "undo 0"]


def test_an_undo_that_fails_is_reported_and_the_rest_still_run(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"old\xff")
    path.chmod(0o640)
    with pytest.raises(ChangeError, match="Undoing the change failed too"):
        execute([*write(FileChange.plan(str(path), "new")), Step(fail, fail)])
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"old\xff", 0o640)


def test_a_file_is_replaced_whole_and_readable_under_any_umask(tmp_path):
    path, umask = tmp_path / "new/folder/file", os.umask(0o077)
    try:
        put(str(path), b"old")
        with path.open() as reader:
            put(str(path), b"new")
            assert reader.read() == "old"
    finally:
        os.umask(umask)
    assert [found.stat().st_mode & 0o777 for found in (path, path.parent, path.parent.parent)] == [0o644, 0o755, 0o755]
    assert os.listdir(path.parent) == ["file"]
