"""What a module's imports cost on a node."""

import subprocess
import zipfile

from lab.support import CHECKOUT
from lab.worker import PYTHON

PROGRAM = """
import sys
sys.path[:0] = sys.argv[1:]
import compile_once
sys.addaudithook(lambda event, given: event == "compile" and ".zip" in given[1] and print("compiled", given[1]))
import package.module
print(package.__file__, package.module.__file__)
"""


def test_each_source_in_a_zip_is_compiled_once_and_keeps_its_file_name(tmp_path):
    with zipfile.ZipFile(tmp_path / "payload.zip", "w") as archive:
        archive.writestr("package/__init__.py", "")
        archive.writestr("package/module.py", "")
    (tmp_path / "code").mkdir()
    (tmp_path / "code/compile_once.py").symlink_to(CHECKOUT / "plugins/module_utils/compile_once.py")
    output = subprocess.check_output([*PYTHON, "-c", PROGRAM, "code", "payload.zip"], cwd=tmp_path, text=True)
    package, module = "payload.zip/package/__init__.py", "payload.zip/package/module.py"
    assert output.splitlines() == [f"compiled {package}", f"compiled {module}", f"{package} {module}"]
