"""Stored runs go on with the values that they were trained with, whatever the defaults are now."""

from collections.abc import Mapping
from typing import Any

from swarm_envs.task.loading import load_task
from swarm_envs.task.migration import is_format_1
from swarm_envs.task.task import Task
from trainers.crm.migration import RETIRED_PARAMS


def task_as_trained(task: Any, algo: str) -> Any:
    """Swarm-CRM turned confirming on where the task left it unset."""
    if not is_format_1(task):
        return task
    if algo == "swarm-crm" and task["gossip"]["confirm"] is None and task["scope"] == "swarm":
        task = {**task, "gossip": {**task["gossip"], "confirm": "auto"}}
    return load_task(task).to_dict()


def params_as_trained(params: Mapping[str, Any], task: Any, algo: str) -> dict[str, Any]:
    """Some are retired. Others had other defaults, which an RLlib checkpoint leaves out."""
    if is_format_1(task) and algo.startswith("erg-"):
        return {"theta": -15.0, **params}
    if is_format_1(task) and algo == "swarm-crm":
        return {"gamma": 0.9} | {k: v for k, v in params.items() if k not in RETIRED_PARAMS}
    return dict(params)


def as_stored(task: Task, stored: Mapping[str, Any]) -> dict[str, Any]:
    """A task that is named again on resuming.

    Where it leaves gossip to the defaults, which may have changed, the run's own values hold.
    """
    data, written = task.to_dict(), task.spec.gossip.model_fields_set
    kept = {key: stored["gossip"][key] for key in {"exchanges", "confirm", "patience"} - written}
    return data | {"name": stored["name"], "gossip": data["gossip"] | kept}
