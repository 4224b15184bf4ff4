"""How long pods with images of their own take to run, on containerd 2.1 and a slow registry."""

from __future__ import annotations

import time
from collections.abc import Iterator

from lab.direct import Direct
from lab.main_job import NO_POD
from lab.registry import SlowRegistry, new_images
from lab.support import LabError
from lab.systems import chosen

from .bench import Bench
from .table import Row

PULLS = {"kubelet_max_parallel_image_pulls": 8}


def rows(bench: Bench) -> Iterator[Row]:
    pods, layers, layer_seconds = bench.size((16, 3, 20), (1, 1, 0))
    with bench.lab(system=chosen(containerd="2.1")) as lab:
        direct = Direct(lab.nodes[0])
        direct.install()
        registry = SlowRegistry(lab.admin, lab.nodes[0])

        def seconds(variables: dict[str, object], preloads: bool = False) -> list[float]:
            images = new_images(pods, layers)
            registry.call("pace/0")
            result = direct.change({**NO_POD, **variables, "image_pulls_preload": images if preloads else []})
            if "error" in result:
                raise LabError(result["error"])
            registry.call(f"pace/{layer_seconds}")
            began = time.perf_counter()
            registry.create_pods(images)
            registry.wait_until_running()
            took = time.perf_counter() - began
            registry.delete_pods()
            return [took]

        defaults = seconds({})
        fields_alone = seconds({**PULLS, "image_pulls_max_downloads": "unmanaged"})
        ours = seconds(PULLS)
        what = f"{pods} pods run, with 8 pulls"
        yield Row(what, "the installer's defaults", "s", ours, defaults)
        yield Row(what, "the kubelet's fields alone", "s", ours, fields_alone, most_ratio=0.5)
        yield Row(f"{pods} pods run, preloaded", "8 pulls", "s", seconds(PULLS, preloads=True), ours)
