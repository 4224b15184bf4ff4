"""The controller's side of the module `_node`."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils.engine.plan import Disruption
from ..module_utils.host.errors import ChangeError, NothingKeptError, ProvisionError, quoted, suggestion
from ..module_utils.host.waiting import until
from ..module_utils.run.answer import Answer
from . import archive, console
from .action import Result
from .ansible_private import connections
from .ansible_private.output import NEVER_PRINTED
from .cluster_action import ClusterAction
from .inputs.argument_specs import module_options
from .inputs.request import Request
from .inputs.variables import Variables, plain
from .rollout.state import Run

# A node asks once. It asks again only if it was changed in between, or first had to undo an earlier change.
_MOST_CALLS = 3
_SECONDS_BETWEEN_LOOKS = 4


class NodeAction(ClusterAction):
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> Result:
        self.facts: dict[str, Any] = {}
        result = super().run(tmp, task_vars)
        if "node_features" in self.facts:
            # As for `setup`, -v is not to print the facts.
            result[NEVER_PRINTED] = True
        return {**result, "ansible_facts": self.facts} if self.facts else result

    def plan(self, request: Request, assumes_drained: bool = False, **more: object) -> Answer:
        """Plan the change, both on the node and on the controller. `more` are further options of the module."""
        try:
            answer = _answer_in(self._call("plan", "_node", **more, **request.module_options(assumes_drained)))
        except ChangeError as error:
            raise ChangeError("\n".join([*self._refusals_of_controllers_half(request), str(error)])) from None
        half = self.do_controllers_half(request, answer.for_controller, dry_run=True)
        return answer.followed_by(half).without(self.secrets())

    def change(
        self,
        request: Request,
        needs: Mapping[str, Any] | None = None,
        max_disruption: Disruption = Disruption.REBOOT,
        **more: object,
    ) -> Answer:
        """Change the node. `needs` are those of an earlier plan, which saves the node asking."""
        supplies = request.supplies(needs or {})
        options = {"max_disruption": max_disruption.name, **more, **request.module_options()}
        first = answer = self._change_with(request, supplies, options)
        # A trial that fails reboots the node a second time.
        while answer.ends_boot:
            self._wait_for_boot_after(answer.ends_boot, request.reboot_timeout)
            going_on = {"before": first.status._asdict(), "has_rebooted": True}
            later = self._change_with(request, supplies, {**options, **going_on})
            answer = first.continued_by(later)
        return answer.followed_by(self._finish_on_controller(request, answer)).without(self.secrets())

    def set_hook_owed(self, owed: bool) -> None:
        self._call_or_fail("owe_hook" if owed else "settle_hook")

    def ask(self, step: str, **given: object) -> Result:
        """Run a step of the module `_visit`."""
        return dict(plain(self._call_or_fail(step, module="_visit", given=json.dumps(given) if given else None)))

    def _refusals_of_controllers_half(self, request: Request) -> list[str]:
        """Return what the controller's half refuses, for a node whose own refusal would hide that."""
        alone = request.of_controllers_half()
        with contextlib.suppress(ChangeError):
            told = _answer_in(self._call("plan", "_node", **alone.module_options())).for_controller if alone else {}
            try:
                self.do_controllers_half(request, told, dry_run=True)
            except ProvisionError as error:
                return [str(error)]
        return []

    def _change_with(self, request: Request, supplies: dict[str, str], options: Mapping[str, object]) -> Answer:
        """Ask the node to change, and again with more `supplies` for as long as it asks for some."""
        for dummy in range(_MOST_CALLS):
            answer = _answer_in(self._call_or_fail("change", "_node", supplies=supplies, **options))
            if not answer.needs:
                return answer
            supplies.update(request.supplies(answer.needs))
        raise ProvisionError(f"The node keeps asking for {', '.join(answer.needs)}. Is another run changing it?")

    def _wait_for_boot_after(self, boot: str, seconds: int) -> None:
        """Wait until the node answers from another boot than `boot`.

        The wait is three times `seconds`: for a shutdown, a trial boot that nobody reaches, and the boot after that.
        """
        seen = []

        def has_booted() -> bool:
            try:
                seen.append(self._call("tell_boot", "_visit")["boot"])
                return bool(seen[-1] != boot)
            except (AnsibleError, ChangeError):
                seen.append("")
                connections.start_anew(self._connection)
                return False

        console.say([f"{self.host} reboots. The run waits up to {3 * seconds} s for it."])
        if until(has_booted, 3 * seconds, _SECONDS_BETWEEN_LOOKS):
            return
        if seen[-1]:
            raise ChangeError(
                "The node has not rebooted. See `systemd-inhibit --list` there, and run again. If it was drained, it "
                "stays cordoned until then."
            )
        raise ChangeError(
            f"The node has not come back within {3 * seconds} s of its reboot. Look at its console. If it hangs in a "
            "trial of a kernel or of its arguments, a reset boots it on the old ones. Then run again."
        )

    def _finish_on_controller(self, request: Request, answer: Answer) -> Answer:
        try:
            return self.do_controllers_half(request, answer.for_controller, dry_run=False)
        except ProvisionError as error:
            if answer.changed:
                raise ChangeError(f"{error} The change on the node itself is kept.") from None
            raise

    def _call_or_fail(self, step: str, module: str = "_node", **options: object) -> Result:
        """Run the module, and fail if the host is lost. Ansible would go on without it."""
        try:
            return self._call(step, module, **options)
        except AnsibleConnectionFailure as error:
            advice = "The node finishes or undoes a change by itself. " * (step == "change")
            raise ChangeError(
                f"The connection was lost: {str(error).strip().rstrip('.')}. {advice}Run again once it is back."
            ) from None

    def _call(self, step: str, module: str = "_node", **options: object) -> Result:
        arguments = {"step": step, "_code": archive.CODE, **options}
        result: Result = self._execute_module(f"kubenode.provision.{module}", arguments, task_vars=self.task_vars)
        # Ansible's own are in these too, such as the Python that it found.
        self.facts.update(result.get("ansible_facts", {}))
        self.warnings += result.get("warnings", [])
        if result.get("failed"):
            output = [str(result[key]).strip() for key in ("msg", "module_stderr", "module_stdout") if result.get(key)]
            # A module that has crashed does not say whether it has changed anything.
            kind = NothingKeptError if result.get("changed") is False else ChangeError
            raise kind("\n".join(output) or f"The module ended with no answer: {result.get('exception')}")
        return result


def _answer_in(result: Result) -> Answer:
    return Answer.from_json(plain(result["answer"]))


class PartModuleAction(NodeAction):
    """A public module for one part. Its options stand for the role's variables."""

    role: str

    def act(self) -> Result:
        given = plain(self._task.args)
        assumes_drained = self._validated_flag(given.pop("assume_drained", False))
        request = Request(self._as_variables(given), [self.role])
        request.run_id = Run.of_playbook().id_for_a_role()
        answer = self.plan(request, assumes_drained) if self._task.check_mode else self.change(request)
        self.warnings += answer.warnings
        return answer.result()

    def _as_variables(self, given: dict[str, Any]) -> Variables:
        known = module_options(self.role)
        # ansible-core 2.18 makes an empty text of "{{ name | default(omit) }}" if the variable is null.
        unset = {
            name
            for name in given
            if given[name] == "" and known.get(name, "").startswith(("kubelet_", "kubenode_", "image_pulls_"))
        }
        variables = Variables(
            {known[name]: given[name] for name in given.keys() & known.keys() - unset}.get, self.vaulted
        )
        for name in sorted(given.keys() - known.keys()):
            variables.problems.append(f"The option {name} is unknown. {suggestion(name, known)}")
        return variables

    def _validated_flag(self, value: object) -> bool:
        try:
            return bool(boolean(value))
        except TypeError:
            raise ProvisionError(f"assume_drained is {quoted(value)}. Use true or false.") from None
