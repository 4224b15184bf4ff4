"""The steps of a role that runs on its own, in the user's play."""

from __future__ import annotations

from ..plugin_utils.action import Result
from ..plugin_utils.answer import AFTER_HOOK, BEFORE_HOOK
from ..plugin_utils.inputs import spelling
from ..plugin_utils.inputs.request import Request
from ..plugin_utils.node_action import NodeAction


class ActionModule(NodeAction):
    def act(self) -> Result:
        steps = {
            "check": self._check,
            "plan": self._plan,
            "change": self._change,
            "prune": self._prune,
            "settle_hook": self._settle_hook,
        }
        return steps[self._task.args["step"]]()

    def _check(self) -> Result:
        """Check the variables. The node is asked only if there are hooks, to learn which must run."""
        request = self._checked_request()
        return self._preview(request) if request.hooks else {"hooks": []}

    def _plan(self) -> Result:
        return self._preview(self._checked_request())

    def _change(self) -> Result:
        return self._carry_out(Request(self.variables(), [self._task.args["role"]]))

    def _prune(self) -> Result:
        request = Request(self.variables(), [])
        request.parts["nfd_worker"] = {"state": "pruned"}
        return self._carry_out(request)

    def _settle_hook(self) -> Result:
        if not self._task.check_mode:
            self.set_hook_owed(False)
        return {}

    def _checked_request(self) -> Request:
        self.warnings += spelling.warnings(self.task_vars)
        request = Request(self.variables(), [self._task.args["role"]])
        self.warnings += request.warnings
        return request

    def _preview(self, request: Request) -> Result:
        answer = self.plan(request, assumes_drained=BEFORE_HOOK in request.hooks)
        self.warnings += answer.warnings
        hooks = answer.hooks_to_run(request.hooks)
        if AFTER_HOOK in hooks and not self._task.check_mode:
            self.set_hook_owed(True)
        return {
            "would_change": answer.changed,
            "hooks": hooks,
            "node_name": answer.node_name,
            **answer.labels._asdict(),
        }

    def _carry_out(self, request: Request) -> Result:
        answer = self.plan(request, BEFORE_HOOK in request.hooks) if self._task.check_mode else self.change(request)
        self.warnings += answer.warnings
        return answer.result()
