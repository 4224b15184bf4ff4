"""Take one run back. The node is asked for what it had before, which is vetted and proven like any change."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from ..engine import history
from ..host.errors import some
from ..host.root import Root
from . import run_record, stored_specs
from .catalog import NodeSpec
from .run_record import RecordedRun

NEWEST = "newest"
"""As `goes_back`, it stands for the node's own newest run."""


class Runs(NamedTuple):
    """The runs that a node knows of."""

    recorded: Sequence[str] = ()
    """Those that have altered its settings, oldest first, whether or not they were taken back."""
    in_effect: str = ""
    """The newest of them that can still be taken back."""
    newest: str = ""
    """The newest of them, or a later run whose change was undone."""
    unrecorded: Sequence[str] = ()
    """Those that its history has kept, if its record of runs is missing or damaged."""


class Rollback(NamedTuple):
    spec: NodeSpec
    """It has no parts if there is nothing to take back."""
    drop_in: str = ""
    warnings: Sequence[str] = ()
    obstacle: str = ""
    """Why the run's change has to stay on the node."""


def runs_of(root: Root) -> Runs:
    runs = run_record.load(root).runs
    recorded = [each.id for each in runs]
    entries = history.load(root)
    undone = [each["run"] for each in entries if each["outcome"] == history.UNDONE and not each["takes_back"]]
    kept = [each["run"] for each in entries if each["outcome"] != history.UNDONE and not each["takes_back"]]
    unrecorded = [] if runs else list(filter(None, kept))
    in_effect = next((each.id for each in reversed(runs) if each.before), "")
    return Runs(recorded, in_effect, max([*recorded[-1:], *undone[-1:]], default=""), unrecorded)


def of(request: NodeSpec, root: Root) -> Rollback:
    """Return what takes back the run that the request names.

    The request asks for the removal of each part, which is right for a part that had nothing before the run.
    """
    record = run_record.load(root)
    run_id = (runs_of(root).newest or NEWEST) if request.goes_back == NEWEST else request.goes_back
    run = record.find(run_id) or RecordedRun(run_id, {})
    nothing = request._replace(parts={}, secrets={}, goes_back=run_id)
    later = record.later_than(run_id)
    if later and run.before != {}:
        return Rollback(nothing, obstacle=f"The run {later} has changed it since. Take that run back first.")
    if run.before is None:
        return Rollback(nothing, obstacle="It no longer has its values from before that run. Set them with site.")
    undone = list(map(run_record.settings_of, request.undone_by_controller))
    parts, staying = {}, [each for each in run.staying if each not in undone]
    for name in (name for name in request.parts if name in run.before):
        stored = run.before[name].spec
        parts[name] = request.parts[name] if stored is None else stored_specs.read(name, stored)
        staying += [run_record.settings_of(name)] if parts[name] is None else []
    parts = {name: spec for name, spec in parts.items() if spec is not None}
    spec = nothing._replace(parts=parts, secrets={name: run.before[name].secrets for name in parts})
    warnings = [f"Of the run {run_id}, this is not rolled back: {some(staying, '; ')}"] if staying else []
    left_out = [name for name in run.before if name not in request.parts]
    warnings += [f"The tags leave out what the run {run_id} has altered in {', '.join(left_out)}."] if left_out else []
    return Rollback(spec, run.drop_in, warnings)


def about_earlier_values(spec: NodeSpec) -> str:
    """Return the sentence that follows a refusal or a failure of a rollback."""
    return (
        f"This is about what the node had before the run {spec.goes_back}, and not about the inventory. To leave a "
        f"role as it is and take the rest back, name it in --skip-tags. That run has altered: {', '.join(spec.parts)}."
    )
