"""The time and memory of one whole discovery, at the usual load and at ten times that."""

from __future__ import annotations

import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path

from lab.root_folder import RootFolder
from plugins.module_utils.host.root import Root
from plugins.module_utils.labels import options
from plugins.module_utils.labels.collector import collect

RUNS = 7
RULE = {
    "labelsTemplate": "{{ range .pci.device }}example.com/{{ .vendor }}-{{ .device }}=true\n{{ end }}",
    "matchFeatures": [{"feature": "pci.device", "matchExpressions": {"class": {"op": "InRegexp", "value": ["^02"]}}}],
}
LOADS = [
    ("usual: 100 files, 200 PCI functions", 100, 200),
    ("ten times: 1,000 and 2,000", 1000, 2000),
    ("past the limit: 5,001 files", 5001, 0),
]


def measure(files: int, functions: int) -> tuple[float, float]:
    """Return the median milliseconds, and the peak MiB that Python allocated."""
    with tempfile.TemporaryDirectory() as scratch:
        machine = RootFolder(Path(scratch))
        for number in range(files):
            (machine.features_dir / f"{number}").write_text("".join(f"example.com/{number}-{n}=x\n" for n in range(5)))
        for number in range(functions):
            machine.add_pci(f"0000:{number:04x}", "0200", "15b3")
        chosen, times = options.parse({"rules": [RULE]}, "the benchmark"), []
        for _ in range(RUNS):
            began = time.perf_counter()
            collect(Root(scratch), None, chosen, scratch, lambda: None)
            times.append((time.perf_counter() - began) * 1000)
        tracemalloc.start()
        collect(Root(scratch), None, chosen, scratch, lambda: None)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return statistics.median(times), peak / 2**20


def main() -> None:
    results = [measure(files, functions) for _, files, functions in LOADS]
    print(f"One whole discovery, median of {RUNS}\n{'':38}{'time':>10}{'ratio':>7}{'memory':>11}{'ratio':>7}")
    for (title, _, _), (milliseconds, memory) in zip(LOADS, results, strict=True):
        print(f"{title:38}{milliseconds:7.1f} ms{milliseconds / results[0][0]:7.1f}", end="")
        print(f"{memory:7.1f} MiB{memory / results[0][1]:7.1f}")


if __name__ == "__main__":
    main()
