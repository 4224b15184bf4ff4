"""Importing this makes later imports from a zip file compile each source once.

Ansible sends a module as a zip of sources. Python compiles each of them twice: first only to learn its file name.
"""

from __future__ import annotations

import os
import sys
import zipimport


class Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        path = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(path, "__init__.py") if self.is_package(fullname) else f"{path}.py"


sys.path_hooks.insert(0, Importer)
sys.path_importer_cache.clear()
