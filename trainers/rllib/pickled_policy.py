"""Policies from checkpoints of RLlib's own algorithms. Opening one unpickles it."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModule

from swarm_envs.core.arrays import Array
from swarm_envs.support.errors import InputError
from swarm_envs.task.identity import require_variant
from swarm_envs.task.loading import TaskLike, load_task
from swarm_envs.task.task import Task
from swarm_envs.task.worlds import Worlds
from trainers.rllib.envs import SwarmMultiAgentEnv, task_of


class ModulePolicy:
    reads_observations = True

    def __init__(self, task: Task, module: Any) -> None:
        if module.observation_space.shape != (task.observation_size,):
            raise InputError(f"the module's observations do not fit {task.name}")
        self.task, self._module = task, module

    def on(self, task: TaskLike | None = None, **overrides: Any) -> "ModulePolicy":
        return ModulePolicy(
            require_variant(self.task, load_task(task or self.task, **overrides)), self._module
        )

    def player(self, worlds: Worlds) -> Callable[[Array], Array]:
        return self._moves

    def _moves(self, observations: Array) -> Array:
        rows = torch.from_numpy(observations.reshape(-1, observations.shape[-1]))
        with torch.no_grad():
            out = self._module.forward_inference({Columns.OBS: rows})
        moves = (
            out[Columns.ACTIONS]
            if Columns.ACTIONS in out
            else out[Columns.ACTION_DIST_INPUTS].argmax(1)
        )
        return np.asarray(moves).reshape(observations.shape[:2])


def load_stock_policy(checkpoint: Path) -> ModulePolicy:
    modules = [p for p in (checkpoint / "learner_group/learner/rl_module").glob("*") if p.is_dir()]
    try:
        described = pickle.loads((checkpoint / "class_and_ctor_args.pkl").read_bytes())
        config = described["ctor_args_and_kwargs"][0][0]
    except (OSError, pickle.UnpicklingError, EOFError, KeyError, IndexError) as error:
        raise InputError(
            f"{checkpoint} is not a whole RLlib algorithm checkpoint: {error}"
        ) from None
    if config["env"] is not SwarmMultiAgentEnv or len(modules) != 1:
        raise InputError(
            f"{checkpoint} was not trained on SwarmMultiAgentEnv with one shared module"
        )
    module = RLModule.from_checkpoint(str(modules[0].resolve()))
    if module.is_stateful() or config["_env_to_module_connector"]:
        raise InputError("a recurrent module or custom connectors need RLlib's own evaluate()")
    return ModulePolicy(task_of(config["env_config"]), module)
