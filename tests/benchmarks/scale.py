"""The time and memory of one whole discovery, at the usual load and at ten times that."""

from __future__ import annotations

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

from lab.root_folder import RootFolder
from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.worker.config import config_file

from .table import Row

RUNS = 7
RULE = {
    "labelsTemplate": "{{ range .pci.device }}example.com/{{ .vendor }}-{{ .device }}=true\n{{ end }}",
    "matchFeatures": [{"feature": "pci.device", "matchExpressions": {"class": {"op": "InRegexp", "value": ["^02"]}}}],
}
LOADS = [
    ("100 files, 200 PCI functions", 100, 200),
    ("1,000 files and 2,000 PCI functions", 1000, 2000),
    ("5,001 files, which is refused", 5001, 0),
]


def measure(files: int, functions: int) -> tuple[list[float], float]:
    """Return the milliseconds of each run, and the peak MiB that Python allocated."""
    with tempfile.TemporaryDirectory() as scratch:
        machine = RootFolder(Path(scratch))
        for number in range(files):
            (machine.features_dir / f"{number}").write_text("".join(f"example.com/{number}-{n}=x\n" for n in range(5)))
        for number in range(functions):
            machine.add_pci(f"0000:{number:04x}", "0200", "15b3")
        chosen, times = config_file.parse({"rules": [RULE]}, "the benchmark").labels, []
        for _ in range(RUNS):
            began = time.perf_counter()
            collect(Root(scratch), chosen)
            times.append((time.perf_counter() - began) * 1000)
        tracemalloc.start()
        collect(Root(scratch), chosen)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return times, peak / 2**20


def rows() -> Iterator[Row]:
    (usual, tenfold, refused) = (measure(files, functions) for _, files, functions in LOADS)
    yield Row(f"Discovery of {LOADS[1][0]}", "a tenth of that", "ms", tenfold[0], usual[0])
    yield Row("Its peak allocation", "a tenth of that", "MiB", [tenfold[1]], [usual[1]])
    yield Row(f"Discovery of {LOADS[2][0]}", "", "ms", refused[0], [])
