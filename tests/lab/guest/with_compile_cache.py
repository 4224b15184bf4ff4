"""Runs a Python program with the compile cache of lab nodes. Arguments: the cache's folder, the program and its own."""

import importlib
import runpy
import sys
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1] / "rootfs/usr/lib/python3/dist-packages")
sys.dont_write_bytecode = True  # Any file in that folder would enter the nodes' image.
vars(importlib.import_module("lab_compile_cache"))["FOLDER"] = sys.argv[1]
sys.dont_write_bytecode = False
del sys.path[0], sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
