"""Policies as RLModules, and the RLlib Learner that holds one."""

import copy
import logging
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.torch import TorchRLModule

from swarm_envs.core.arrays import Array
from swarm_envs.support.errors import InputError
from swarm_envs.task.loading import load_task
from trainers.base.exploration import epsilon_at, epsilon_greedy
from trainers.base.formation_policy import assemble
from trainers.base.loading import policy_from
from trainers.base.policy import GridPolicy, memory_size, situations, table_rows
from trainers.rllib.envs import MODULE_ID
from trainers.td.loop import td_update

# RLlib warns of its own deprecated call whenever any module is built.
logging.getLogger("ray._common.deprecation").addFilter(
    lambda record: "RLModuleConfig" not in record.getMessage()
)


class LearnerModule(TorchRLModule):
    """It shows a learner's policy to RLlib, and carries what the learner knows with its weights."""

    steps = 0
    learned: Mapping[str, Array] = MappingProxyType({})
    was_set = False  # from outside, since the learner last showed its policy

    def show(self, policy: GridPolicy, learned: dict[str, Array], steps: int) -> None:
        self.set_state({**policy.arrays(), "learned": learned, "steps": steps})
        self.was_set = False

    def _weights(self) -> dict[str, Array]:
        raise NotImplementedError

    def get_state(self, *args: Any, inference_only: bool = False, **kwargs: Any) -> dict[str, Any]:
        # RLlib's own would round float64 to float32.
        learned = {} if inference_only else dict(self.learned)
        return copy.deepcopy({**self._weights(), "learned": learned, "steps": self.steps})

    def set_state(self, state: dict[str, Any]) -> None:
        self.learned, self.steps, self.was_set = state.get("learned", {}), int(state["steps"]), True


class PlanModule(LearnerModule):
    """Any policy, for a learner that plans.

    An observation may have the agent's number appended, and then its clock.
    """

    def setup(self) -> None:
        self._task = load_task(self.model_config["task"])
        self._policy: GridPolicy = assemble(self._task, {})

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        size, policy = self._task.observation_size, self._policy
        observations, appended = np.split(np.asarray(batch[Columns.OBS]), [size], axis=1)
        if appended.shape[1] < 1 + policy.timed:
            moves = policy.act(observations)
        else:
            ranks, clocks = appended[:, 0].astype(int), appended[:, -1].astype(int)
            moves = policy.look_up(
                ranks, *situations(self._task, policy.memory, observations), clocks
            )
        return {Columns.ACTIONS: torch.from_numpy(moves.astype(np.int64))}

    def policy_arrays(self) -> dict[str, Array]:
        return self._policy.arrays()

    _weights = policy_arrays

    def set_state(self, state: dict[str, Any]) -> None:
        arrays = {name: array for name, array in state.items() if name not in ("learned", "steps")}
        if "learned" in state:  # in format 1 it is not, and the learner's own state follows
            if not (policy := policy_from(self._task, "machine_state", arrays)):
                raise InputError("the weights do not fit this task and algorithm")
            self._policy = policy
        super().set_state(state)


class TableModule(LearnerModule):
    """`values[table, row, move]` and the greedy `actions[table, row]`.

    On our tasks a row is `memory * cells + cell`, read from the observation.
    """

    def setup(self) -> None:
        config = self.model_config
        self._task = load_task(config["task"]) if config["task"] else None
        if self._task:
            rows = memory_size(self._task, config["memory"]) * self._task.grid.cells
        else:
            rows = int(self.observation_space.high[0])
        shape = (config["tables"], rows, int(self.action_space.n))
        self.register_buffer(
            "values", torch.full(shape, config["initial_value"], dtype=torch.float64)
        )
        self.register_buffer("actions", torch.zeros(shape[:2], dtype=torch.int64))
        self.draw_as(0)

    def draw_as(self, runner: int) -> None:
        """Exploration draws follow from the seed, the runner and the steps trained."""
        self._runner = runner
        self._random = np.random.default_rng([self.model_config["seed"], runner, self.steps])

    def locate(self, observations: Array) -> tuple[Array, Array]:
        """The table and row of each observation."""
        size, count = self._task.observation_size if self._task else 1, len(self.actions)
        if observations.shape[-1] == size + 1:
            agents, observations = observations[:, -1].astype(np.int64), observations[:, :-1]
        elif count in (1, len(observations)):
            agents = np.arange(len(observations))
        else:
            raise InputError(
                f"there is a table for each of {count} agents: pass all their observations in "
                "order, or append the agent's number to each"
            )
        if not self._task:
            return agents * (count > 1), observations[:, 0].astype(np.int64)
        return agents * (count > 1), table_rows(
            self._task, self.model_config["memory"], observations
        )

    def _forward(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {Columns.ACTIONS: self.actions[self.locate(np.asarray(batch[Columns.OBS]))]}

    def _forward_exploration(self, batch: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
        values = self.values.numpy()[self.locate(np.asarray(batch[Columns.OBS]))]
        epsilon = epsilon_at(self.model_config["epsilon"], self.steps)
        moves = epsilon_greedy(self._random, values, epsilon, self.model_config["shared_draws"])
        return {Columns.ACTIONS: torch.from_numpy(moves)}

    def policy_arrays(self) -> dict[str, Array]:
        assert self._task
        shape = len(self.values), -1, self._task.grid.cells, self.values.shape[2]
        return {"values": self.values.numpy().reshape(shape)}

    def _weights(self) -> dict[str, Array]:
        return {name: buffer.numpy() for name, buffer in self.named_buffers()}

    def set_state(self, state: dict[str, Any]) -> None:
        for name, buffer in self.named_buffers():
            if np.size(state[name]) != buffer.numel():
                raise InputError(f"the weights do not fit this task and algorithm, at {name}")
        for name, buffer in self.named_buffers():
            buffer.numpy()[...] = state[name].reshape(buffer.shape)
        super().set_state(state)
        self.draw_as(self._runner)


class TableLearner(TorchLearner):
    """It has no loss and no optimiser. On a foreign environment it applies the TD rule."""

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        pass

    def compute_loss_for_module(self, **kwargs: Any) -> Any:
        raise NotImplementedError("tables are not trained by gradients")

    def learn_from(self, episodes: list[Any], alpha: float, gamma: float, on_policy: bool) -> None:
        module = self.module[MODULE_ID]
        values = module.values.numpy()
        for episode in episodes:
            module.steps += len(episode)
            for own in episode.agent_episodes.values():
                if not len(own):
                    continue
                tables, rows = module.locate(np.array(own.get_observations()))
                q, moves = values[tables[0]], own.get_actions()
                for step, reward in enumerate(own.get_rewards()):
                    last, after = step == len(own) - 1, q[rows[step + 1]]
                    # At the end of a fragment SARSA's next move is unknown, so the best stands in.
                    future = after[moves[step + 1]] if on_policy and not last else after.max()
                    pair = rows[step], moves[step]
                    future = 0.0 if last and own.is_terminated else future
                    q[pair] = td_update(q[pair], reward, future, alpha, gamma)
        module.actions.copy_(module.values.argmax(2))
