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

from .bench import Bench
from .table import Row

RULE = {
    "labelsTemplate": "{{ range .pci.device }}example.com/{{ .vendor }}-{{ .device }}=true\n{{ end }}",
    "matchFeatures": [{"feature": "pci.device", "matchExpressions": {"class": {"op": "InRegexp", "value": ["^02"]}}}],
}


def measure(files: int, functions: int, runs: int) -> tuple[list[float], float]:
    """Return the milliseconds of each run, and the peak MiB that Python allocated."""
    with tempfile.TemporaryDirectory() as scratch:
        machine = RootFolder(Path(scratch))
        for number in range(files):
            (machine.features_dir / f"{number}").write_text("".join(f"example.com/{number}-{n}=x\n" for n in range(5)))
        for number in range(functions):
            machine.add_pci(f"0000:{number:04x}", "0200", "15b3")
        chosen, times = config_file.parse({"rules": [RULE]}, "the benchmark").labels, []
        for _ in range(runs):
            began = time.perf_counter()
            collect(Root(scratch), chosen)
            times.append((time.perf_counter() - began) * 1000)
        tracemalloc.start()
        collect(Root(scratch), chosen)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return times, peak / 2**20


def rows(bench: Bench) -> Iterator[Row]:
    files, runs = bench.size((1000, 7), (10, 1))
    usual, tenfold = (measure(count, 2 * count, runs) for count in (files // 10, files))
    yield Row(
        f"Discovery of {files:,} files and {2 * files:,} PCI functions", "a tenth of that", "ms", tenfold[0], usual[0]
    )
    yield Row("Its peak allocation", "a tenth of that", "MiB", [tenfold[1]], [usual[1]])
    yield Row("Discovery of 5,001 files, which is refused", "", "ms", measure(5001, 0, runs)[0], [])
