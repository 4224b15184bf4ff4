"""From the variables of the role nfd_worker to the worker's config."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ...module_utils.host.errors import ProvisionError
from ...module_utils.nfd.labels import custom, rule_set
from ...module_utils.nfd.worker.config import config_file, service_options
from .. import archive
from .variables import Variables

_CONFIG = "nfd_worker_config"
_RULES = "nfd_worker_rules"
_ELSEWHERE = {
    "rules": f"{_CONFIG} has the key rules. Move them to {_RULES}.",
    "kubenode": f"{_CONFIG} has the key kubenode. Set each of its keys as nfd_worker_KEY instead.",
}


def spec(variables: Variables) -> dict[str, Any]:
    if variables["nfd_worker_state"] == "absent":
        return {"state": "absent"}
    config = {**_stock_config(variables), **_rules(variables), **_service(variables)}
    with variables.checking():
        archive.check_licence()
    # Dates, and keys that are not text, become text here.
    as_json = {} if variables.problems else json.loads(json.dumps(config, default=str))
    return {"state": "present", "config": as_json}


def _stock_config(variables: Variables) -> dict[str, Any]:
    config = dict(variables[_CONFIG] or {})
    variables.problems += [problem for key, problem in _ELSEWHERE.items() if key in config]
    # The parser stops at the first fault, so it gets the keys one by one.
    for single in _one_key_each({key: value for key, value in config.items() if key not in _ELSEWHERE}):
        with variables.checking():
            for rule in config_file.parse(single, _CONFIG).labels.custom_rules:
                variables.warnings += rule_set.advice(
                    "custom:sources.custom", rule, variables["node_admin_rule_taints"]
                )
    return config


def _rules(variables: Variables) -> dict[str, Any]:
    rules = variables[_RULES]
    faults = len(variables.problems)
    with variables.checking(_RULES):
        for rule in custom.checked(rules):
            variables.warnings += rule_set.advice(rule_set.INVENTORY, rule, variables["node_admin_rule_taints"])
    if len(variables.problems) > faults and isinstance(rules, list):
        variables.problems[faults:] = _faults_of_each(rules) or variables.problems[faults:]
    return {"rules": rules} if rules else {}


def _faults_of_each(rules: list[Any]) -> list[str]:
    faults = []
    for number, item in enumerate(rules, 1):
        try:
            custom.checked([item])
        except ProvisionError as error:
            faults.append(f"{_RULES}, item {number}: {error}")
    return faults


def _service(variables: Variables) -> dict[str, Any]:
    """Return the section `kubenode` of the worker's config, without what is the worker's default anyway."""
    section = {}
    for key, default in service_options.ServiceOptions()._asdict().items():
        name = "node_admin_rule_taints" if key == "rule_taints" else f"nfd_worker_{key}"
        value = variables[name]
        for single in _one_key_each(value) if isinstance(value, dict) else []:
            with variables.checking():
                service_options.check(key, single, name)
        with variables.checking():
            if value is not None and service_options.check(key, value, name) != default:
                section[key] = value
    if section.get("cluster_rules") and section.get("publish") == "nodefeature":
        variables.problems.append(
            "nfd_worker_cluster_rules is true, but in the mode nodefeature the master runs those rules. Unset one."
        )
    return {"kubenode": section} if section else {}


def _one_key_each(document: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
    for key, value in document.items():
        if isinstance(value, dict) and value:
            yield from ({key: below} for below in _one_key_each(value))
        else:
            yield {key: value}
