"""The ids of runs, such as 20300131-120000-4f2a. They sort in the order in which the runs began."""

from __future__ import annotations

import calendar
import os
import re
import time
from collections.abc import Iterable

from ...module_utils.run.run_record import RUN_OF_0_3

EXAMPLE = "20300131-120000-4f2a"
_TIME = "%Y%m%d-%H%M%S"
_ID = re.compile(r"([0-9]{8}-[0-9]{6})-[0-9a-f]{4}")


def new(known: Iterable[str] = ()) -> str:
    """Return an id that sorts after the `known` ones, even if another controller's clock is ahead of ours."""
    newest = _ID.fullmatch(max(known, default=""))
    earliest = calendar.timegm(time.strptime(newest[1], _TIME)) + 1 if newest else 0
    return f"{time.strftime(_TIME, time.gmtime(max(time.time(), earliest)))}-{os.urandom(2).hex()}"


def is_valid(text: str) -> bool:
    return text == RUN_OF_0_3 or bool(_ID.fullmatch(text))
