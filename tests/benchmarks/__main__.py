"""Measure ours beside each baseline, and print a Markdown table."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from . import parts
from .bench import Bench
from .table import HEADING, chart

CHARTED = (
    "Label file to Node, median",
    "A single change",
    "Label file to Pending",
    "Idle memory",
    "`site` with",
    "16 pods run, with",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument(
        "--nfd", type=lambda text: Path(text).absolute(), help="a folder with nfd-worker and nfd-master"
    )
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the main rows in")
    parser.add_argument("--only", action="append", choices=parts.ALL)
    options = parser.parse_args()
    print(HEADING, flush=True)
    rows = []
    for name in options.only or parts.ALL:
        with tempfile.TemporaryDirectory(prefix="kubenode-bench-", ignore_cleanup_errors=True) as scratch:
            for row in parts.ALL[name](Bench(Path(scratch), options.nfd)):
                print(row, flush=True)
                rows.append(row)
    if options.chart:
        options.chart.write_text(
            chart([row for row in rows if row.theirs and row.what.startswith(CHARTED)]).replace("`", "")
        )


main()
