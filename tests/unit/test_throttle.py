import math
from itertools import pairwise

import pytest

from plugins.module_utils.nfd.labels.throttle import Throttle


def drive(throttle, seconds, changes_at):
    """Step through time at 50 a second, and return each moment at which something passed, with what."""
    throttle.let_through({"known": "first"}, 0)
    moments = (step / 50 for step in range(1, seconds * 50))
    return [(now, passed) for now in moments if (passed := throttle.let_through(changes_at(now), now))]


def test_past_its_burst_a_file_passes_ever_more_slowly_and_its_last_value_comes_soon():
    throttle = Throttle(60)
    passes = drive(throttle, 3620, lambda now: {"known": now} if now <= 3600 else {})
    gaps = [round(later[0] - earlier[0]) for earlier, later in pairwise(passes[60:])]
    assert (gaps[:11], len(passes) < 85) == ([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300], True)
    assert (passes[-1], throttle.throttled(), throttle.due) == ((3605, {"known": 3600}), [], math.inf)


def test_a_change_a_second_is_never_held_back():
    passes = drive(Throttle(60), 600, lambda now: {} if now % 1 else {"known": now})
    assert passes == [(now, {"known": now}) for now in range(1, 600)]


def test_a_producer_that_slows_down_gets_its_budget_back():
    passes = drive(Throttle(60), 300, lambda now: {"known": now} if now < 10 or not now % 2 else {})
    assert passes[-10:] == [(now, {"known": now}) for now in range(280, 300, 2)]


@pytest.mark.parametrize(
    "abuse",
    [
        pytest.param(lambda now: {"known": now}, id="new values"),
        pytest.param(lambda now: {"known": now if round(now * 50) % 2 else None}, id="deleted and written"),
    ],
)
def test_other_files_stay_immediate(abuse):
    passes = drive(Throttle(60), 30, lambda now: {**abuse(now), **({"new": 1} if now == 20 else {})})
    assert [now for now, passed in passes if "new" in passed] == [20]
    assert len(passes) < 75


def test_a_new_name_for_each_change_evades_nothing():
    passes = drive(Throttle(60), 600, lambda now: {str(round(now * 50)): now, str(round(now * 50) - 1): None})
    # Every five seconds one name gets through, and may then go at once.
    assert len(passes) < 60 + 2 * 600 / 5 + 10


def test_a_change_that_leaves_the_labels_alone_is_free():
    assert len(drive(Throttle(60, essence=lambda _: "same"), 10, lambda now: {"known": now})) == 499


def test_what_is_about_to_expire_is_replaced_in_time():
    clock = [0]

    def changes_at(now):
        clock[0] = now
        return {"known": now + 10}

    throttle = Throttle(60, seconds_left=lambda expiry: math.inf if expiry == "first" else expiry - clock[0])
    moments = [now for now, _ in drive(throttle, 600, changes_at)]
    assert 9 < max(later - earlier for earlier, later in pairwise(moments)) < 10
