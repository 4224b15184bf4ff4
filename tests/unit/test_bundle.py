"""The code that a module gets in an option, and the compiled form that a node keeps of it."""

import os
import subprocess

import pytest

from lab.support import CHECKOUT
from lab.worker import PYTHON
from plugins.module_utils import bundle

pytestmark = pytest.mark.portable
USER = os.geteuid()
PROGRAM = """
import os, shutil, sys, types
sys.path.append(".")
from plugins.module_utils import bundle
bundle.COMPILED, packed, may_keep, free, user = sys.argv[1:]
os.geteuid = lambda: int(user)
shutil.disk_usage = lambda path: types.SimpleNamespace(free=int(free))
compiled = []
sys.addaudithook(lambda event, given: event == "compile" and str(given[1]).startswith("ours/") and compiled.append(1))
bundle.offer(packed, bool(may_keep))
import colorsys, ours.used
print(ours.used.VALUE, len(compiled), hasattr(colorsys, "rgb_to_hsv"))
"""


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "compiled"


@pytest.fixture
def use(kept):
    """Import from a bundle in a new process. Give the value that it holds, and how many files were compiled."""

    def run(value="a", may_keep=True, free=2**30, user=USER):
        files = {
            "ours/__init__.py": b"",
            "ours/used.py": f"VALUE = {value!r}".encode(),
            "ours/unused.py": b"",
            "colorsys.py": b"",
        }
        arguments = [str(kept), bundle.pack(files), "yes" * may_keep, str(free), str(user)]
        output = subprocess.check_output([*PYTHON, "-c", PROGRAM, *arguments], cwd=CHECKOUT, text=True).split()
        assert output[2] == "True", "The node's own module of a name comes first."
        return output[0], int(output[1])

    return run


def test_what_was_kept_is_not_compiled_again(use, kept):
    assert [use(), use(), use(may_keep=False)] == [("a", 3), ("a", 0), ("a", 0)]
    assert kept.stat().st_mode & 0o777 == 0o600


def test_a_module_that_may_not_write_compiles_only_what_it_imports(use, kept):
    assert use(may_keep=False) == ("a", 2)
    assert not kept.exists()


def test_the_code_of_another_release_is_never_run(use):
    assert [use("a"), use("b", may_keep=False), use("b"), use("b")] == [("a", 3), ("b", 2), ("b", 3), ("b", 0)]


@pytest.mark.parametrize("damage", [lambda whole: b"", lambda whole: whole[:-9], lambda whole: whole[:-1] + b"?"])
def test_a_damaged_file_is_replaced(use, kept, damage):
    use()
    kept.write_bytes(damage(kept.read_bytes()))
    assert [use(), use()] == [("a", 3), ("a", 0)]


def test_the_file_of_another_user_is_not_run(use):
    use()
    assert use(user=USER + 1) == ("a", 3)


def test_nothing_is_kept_where_there_is_little_room_or_through_a_link(use, kept, tmp_path):
    assert use(free=20 * 2**20)[0] == "a"
    assert not kept.exists()
    kept.symlink_to(tmp_path / "elsewhere")
    assert use()[0] == "a"
    assert not kept.exists()
