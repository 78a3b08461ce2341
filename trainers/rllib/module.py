"""Tables as an RLModule, and the RLlib Learner that holds it."""

import copy
import logging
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
from trainers.base.policy import TablePolicy, memory_size, table_rows
from trainers.rllib.envs import MODULE_ID
from trainers.td.loop import td_update

# RLlib warns of its own deprecated call whenever any module is built.
logging.getLogger("ray._common.deprecation").addFilter(
    lambda record: "RLModuleConfig" not in record.getMessage()
)


class TableModule(TorchRLModule):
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
        self.steps = 0
        self.learned: dict[str, Array] = {}  # what the learner knows besides these tables
        self.was_set = False  # from outside, since the learner last showed its tables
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

    def show(self, policy: TablePolicy, learned: dict[str, Array], steps: int) -> None:
        tables = {"values": policy.values, "actions": policy.actions}
        self.set_state({**tables, "learned": learned, "steps": steps})
        self.was_set = False

    def get_state(self, *args: Any, inference_only: bool = False, **kwargs: Any) -> dict[str, Any]:
        # RLlib's own would round float64 to float32.
        tables = {name: buffer.numpy().copy() for name, buffer in self.named_buffers()}
        learned = {} if inference_only else copy.deepcopy(self.learned)
        return {**tables, "learned": learned, "steps": self.steps}

    def set_state(self, state: dict[str, Any]) -> None:
        for name, buffer in self.named_buffers():
            if np.size(state[name]) != buffer.numel():
                raise InputError(f"the weights do not fit this task and algorithm, at {name}")
        for name, buffer in self.named_buffers():
            buffer.numpy()[...] = state[name].reshape(buffer.shape)
        self.learned, self.steps, self.was_set = state.get("learned", {}), int(state["steps"]), True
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
