import time

import pytest

from plugins.module_utils.host.root import Root
from plugins.module_utils.nfd.labels.collector import collect
from plugins.module_utils.nfd.labels.grace import DEFAULTS, Grace
from plugins.module_utils.nfd.labels.options import LabelOptions
from plugins.module_utils.nfd.worker import state


@pytest.mark.parametrize(("name", "seconds"), [("rack", 1), ("gfd", 120), ("gfd-mig", 7), ("GFD", 1), ("hfd", 180)])
def test_the_longest_pattern_decides(name, seconds):
    assert Grace({**DEFAULTS, "gfd-m*": 7}, state.EMPTY.holds, "").seconds(name) == seconds


@pytest.mark.parametrize("step", [-86400, 86400])
def test_setting_the_date_moves_no_stored_hold(machine, tmp_path, monkeypatch, step):
    root = Root(str(machine.path))

    def one_life():
        past = state.load(str(tmp_path)).past(root, DEFAULTS)
        report = collect(root, LabelOptions(), past)
        state.save(str(tmp_path), state.EMPTY._replace(labels=report.labels, holds=past.grace.stored()))
        return report.held

    (machine.features_dir / "gfd").write_text("nvidia.com/gpu.count=8")
    one_life()
    (machine.features_dir / "gfd").unlink()
    before, stepped = one_life(), time.time() + step
    monkeypatch.setattr(time, "time", lambda: stepped)
    assert one_life() == before
    assert list(before) == ["nvidia.com/gpu.count"]
