"""Whether the kubelet starts a pod after a change, if it did before."""

from __future__ import annotations

import contextlib
import time
from typing import Callable, Generator

from ..host.errors import ProvisionError
from .canary import Canary, PodError
from .config import Config

_INTERVAL = 0.5
_LEAST_SECONDS = 60


class PodTest:
    def __init__(self, canary: Canary, seconds: float, is_wanted: bool) -> None:
        """`seconds` is how long a pod has to start, and then to go."""
        self._canary = canary
        self._seconds = max(seconds, _LEAST_SECONDS)
        self._has_tried = False
        self._may_fail = False
        self.why_not_checked = "" if is_wanted else "kubelet_verify_pod is false"
        self.warnings: list[str] = []

    def before_change(self, settings: Config | None) -> None:
        """`settings` is None if the kubelet is down. Only the first call counts, since the change begins after it."""
        if self._has_tried:
            return
        self._has_tried = True
        if settings is None:
            self._may_fail = True
        elif not (self.why_not_checked or self._canary.obstacle(settings)):
            try:
                for dummy in self._starting(settings):
                    time.sleep(_INTERVAL)
            except PodError:
                self._may_fail = True

    def after_change(self, settings: Config) -> Generator[None, None, None]:
        """Yield until the test has ended, so that the caller can go on watching the kubelet meanwhile."""
        if self.why_not_checked:
            return
        # A server of k3s or RKE2 takes its API down with it.
        yield from self._until(lambda: self._look_for_obstacle(settings), "could not be seen through the API server")
        try:
            if not self.why_not_checked:
                yield from self._starting(settings)
        except PodError as error:
            if not self._may_fail:
                raise
            self.why_not_checked = "none started before the change either"
            self.warnings.append(f"This node starts no new pod, before the change or after it: {error}")
            return
        yield from self._until(self._canary.is_gone, "did not remove its test pod")

    def _starting(self, settings: Config) -> Generator[None, None, None]:
        deadline = time.monotonic() + self._seconds
        with contextlib.closing(self._canary.starting(settings)) as starting:
            for dummy in starting:
                if time.monotonic() > deadline:
                    raise PodError(f"its container was not running after {self._seconds:.0f} s.")
                yield

    def _look_for_obstacle(self, settings: Config) -> bool:
        self.why_not_checked = self._canary.obstacle(settings)
        return True

    def _until(self, is_done: Callable[[], bool], failure: str) -> Generator[None, None, None]:
        deadline = time.monotonic() + self._seconds
        while time.monotonic() < deadline:
            with contextlib.suppress(ProvisionError):
                if is_done():
                    return
            yield
        raise ProvisionError(f"{failure} within {self._seconds:.0f} s")
