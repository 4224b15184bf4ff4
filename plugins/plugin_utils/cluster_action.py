"""The base of the action plugins that act in the cluster, with an administrator's credentials."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

from ..module_utils.host.errors import ProvisionError
from ..module_utils.parts.node_admin import Claims, Spec
from ..module_utils.run.answer import Answer
from .action import BaseAction
from .cluster import node_admin, objects
from .inputs.request import Request
from .inputs.variables import Variables


class ClusterAction(BaseAction):
    def connect(self, variables: Variables) -> objects.Objects:
        paths = variables["kubenode_kubeconfig"] or os.environ.get("KUBECONFIG") or "~/.kube/config"
        variables.raise_problems()
        # The keyword `environment` may name a proxy, or serve the kubeconfig's plugin. The task has its own process.
        environment: dict[str, Any] = {}
        self._compute_environment_string(environment)
        os.environ.update({name: str(value) for name, value in environment.items()})
        return objects.connect(paths)

    def do_controllers_half(self, request: Request, told: Mapping[str, Mapping[str, Any]], dry_run: bool) -> Answer:
        """Do what a node may not do itself. `told` is what its parts have said for that."""
        halves = {"node_admin": self._administer}
        answer = Answer()
        for part, said in told.items():
            adoption = {"is_allowed": request.may_adopt}
            answer = answer.followed_by(halves[part](request.parts[part], said, adoption, dry_run))
        for part, undo in request.undo_on_controller.items():
            answer = answer.followed_by(halves[part](undo["spec"], undo["claims"], undo["adoption"], dry_run))
        return answer

    def _administer(
        self, spec: Mapping[str, Any], claims: Mapping[str, Any], adoption: Mapping[str, Any], dry_run: bool
    ) -> Answer:
        """Set the Node's labels and taints. This connects only if there is something to set or remove."""
        variables = self.variables()
        wait = variables.number("kubenode_drain_timeout", 1, 999999)
        connect = partial(self._connect_as_admin, variables)
        return node_admin.converge(
            connect, Spec(**spec), Claims(**claims), None if dry_run else wait, node_admin.Adoption(**adoption)
        )

    def _connect_as_admin(self, variables: Variables) -> objects.Objects:
        try:
            return self.connect(variables)
        except ProvisionError as error:
            raise ProvisionError(f"node_admin needs an administrator's kubenode_kubeconfig. {error}") from None
