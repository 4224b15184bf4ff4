"""Import from a zip in half the time. Python compiles each module there twice: once only to learn its file's name."""

from __future__ import annotations

import os
import sys
import zipimport


class _Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        path = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(path, "__init__.py") if self.is_package(fullname) else f"{path}.py"


def speed_up() -> None:
    sys.path_hooks.insert(0, _Importer)
    sys.path_importer_cache.clear()
