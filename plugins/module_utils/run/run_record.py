"""A node's record of the runs that have altered its settings, with what takes each back."""

from __future__ import annotations

from typing import Any, Collection, Mapping, NamedTuple, Sequence

from ..engine import history
from ..host.root import STATE_DIR, Root
from ..host.store import Store
from . import stored_specs

STORE = Store("way-back.json", format=2, mode=0o600)
FILE = f"{STATE_DIR}/{STORE.name}"
RUN_OF_0_3 = "0.3.0"
"""The id of the last change of release 0.3.0, whose runs had none. It sorts before every other id."""
_MOST_RUNS = 20


class Earlier(NamedTuple):
    """What one part is asked in order to take a run back."""

    spec: Mapping[str, Any] | None
    """In its stored form. None if the part had nothing on the node."""
    secrets: Sequence[str] = ()


class RecordedRun(NamedTuple):
    id: str
    before: Mapping[str, Earlier] | None
    """The parts that can be taken back. It is empty once none is left, and None once the values were discarded."""
    drop_in: str = ""
    """The kubelet's drop-in before the run, so that the controller need not render it again."""
    staying: Sequence[str] = ()
    """What the run has altered that no rollback takes back, in words."""


class RunRecord(NamedTuple):
    asked: Mapping[str, Mapping[str, Any]] = {}
    """The stored spec that each part last had. One that release 0.2.0 was the last to run is missing."""
    runs: Sequence[RecordedRun] = ()
    """Oldest first."""

    def find(self, run_id: str) -> RecordedRun | None:
        return next((each for each in reversed(self.runs) if each.id == run_id), None)

    def later_than(self, run_id: str) -> str:
        """Return the newest run after this one whose change is still on the node, or an empty text."""
        ids = [each.id for each in self.runs]
        later = self.runs[len(ids) - ids[::-1].index(run_id) :] if run_id in ids else []
        return next((each.id for each in reversed(later) if each.before != {}), "")

    def so_far(self, run_id: str) -> RecordedRun | None:
        """Return the entry of a run that is changing the node again, unless its first change was taken back."""
        return self.runs[-1] if self.runs and self.runs[-1].id == run_id and self.runs[-1].before else None

    def with_run(self, run: RecordedRun) -> RunRecord:
        """Return the record with this run as its newest.

        Earlier values may be secrets, so of the older runs only the last one that is in effect keeps them.
        """
        older = list(self.runs[:-1] if self.runs and self.runs[-1].id == run.id else self.runs)
        in_effect = [each for each in older if each.before]
        older = [RecordedRun(each.id, None) if each in in_effect[:-1] else each for each in older]
        recent = older[1 - _MOST_RUNS :]
        kept = [each for each in in_effect[-1:] if each not in recent]
        return self._replace(runs=[*kept, *recent, run])

    def taken_back(self, run_id: str, parts: Collection[str]) -> RunRecord:
        """Return the record once these parts of a run have been taken back."""
        run = self.find(run_id)
        if not (run and run.before):
            return self
        rest = {part: earlier for part, earlier in run.before.items() if part not in parts}
        left = run._replace(before=rest) if rest else RecordedRun(run.id, {})
        return self._replace(runs=[left if each is run else each for each in self.runs])


def load(root: Root) -> RunRecord:
    """Return the record, or an empty one if it is missing or damaged."""

    def parse(stored: Any) -> RunRecord:
        return _of_format_1(stored, root) if stored["format"] == 1 else _of_format_2(stored)

    return STORE.load(root.path(STATE_DIR), parse) or RunRecord()


def text(record: RunRecord) -> str:
    runs = [
        {
            "id": run.id,
            "before": None if run.before is None else {part: _stored(each) for part, each in run.before.items()},
            "drop_in": run.drop_in,
            "staying": run.staying,
        }
        for run in record.runs
    ]
    return STORE.text({"asked": record.asked, "runs": runs})


def _of_format_2(stored: Any) -> RunRecord:
    runs = [
        RecordedRun(
            str(run["id"]),
            None if run["before"] is None else {part: _earlier(each) for part, each in run["before"].items()},
            str(run["drop_in"]),
            list(map(str, run["staying"])),
        )
        for run in stored["runs"]
    ]
    return RunRecord({part: dict(spec) for part, spec in stored["asked"].items()}, runs)


def _of_format_1(stored: Any, root: Root) -> RunRecord:
    """Read the record of release 0.3.0, which knows only the node's last change.

    That release wrote it after the change. So a record that does not have the time of the history's last change has
    missed one, and counts as missing.
    """
    kept = [entry["time"] for entry in history.load(root) if entry["outcome"] != history.UNDONE]
    if stored["time"] != (kept[-1] if kept else ""):
        return RunRecord()
    asked = {part: dict(each["spec"]) for part, each in stored["asked"].items() if each}
    before = {part: _earlier(each) for part, each in stored["before"].items()}
    altered = {part: earlier for part, earlier in before.items() if earlier.spec != asked.get(part)}
    unknown = [part for part in asked if part not in before and part != "node_admin"]
    admin = stored_specs.read("node_admin", asked.get("node_admin"))
    staying = [settings_of(part) for part in [*unknown, *(["node_admin"] if admin and any(admin) else [])]]
    return RunRecord(asked, [RecordedRun(RUN_OF_0_3, altered, str(stored["drop_in"]), staying if before else ())])


def settings_of(part: str) -> str:
    return f"the settings of {part}"


def _stored(earlier: Earlier) -> dict[str, object]:
    return {"spec": earlier.spec, "secrets": earlier.secrets}


def _earlier(stored: Any) -> Earlier:
    spec = stored.get("spec")
    return Earlier(None if spec is None else dict(spec), list(map(str, stored.get("secrets", []))))
