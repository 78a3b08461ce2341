"""RLlib's DQN module, loss and target network, fed from `vector_env` and an array replay buffer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.utils.metrics import NUM_ENV_STEPS_SAMPLED_LIFETIME

from swarm_envs.core.arrays import Array
from swarm_envs.core.random import Purpose
from swarm_envs.envs.vector import SwarmVectorEnv
from swarm_envs.support.models import Chance
from swarm_envs.task.task import Task
from trainers.base.exploration import epsilon_at, epsilon_greedy
from trainers.base.learner import Learner
from trainers.base.params import GreedyParams, Rate
from trainers.base.policy import memory_size, table_rows
from trainers.base.senses import count_step
from trainers.base.table_policy import TablePolicy
from trainers.rllib.envs import MODULE_ID, SwarmMultiAgentEnv, one_shared_module

_TABULATED_AT_ONCE = 2**14


class DQNParams(GreedyParams):
    lr: Rate = 1e-3
    """Adam's learning rate."""
    epsilon: Chance = 1.0
    epsilon_final: Chance | None = 0.1
    epsilon_steps: int = Field(20_000, ge=1, le=10**12)
    exploration: Literal["shared", "independent"] = "shared"
    """Whether all agents take their random draws from one seed."""
    memory: Literal["label_history", "machine_state"] = "label_history"
    """What the network sees beside the position."""
    width: int = Field(64, ge=1, le=4096)
    """Units in each hidden layer."""
    batch_size: int = Field(64, ge=2, le=2**16)
    """Agent transitions in an update."""
    update_every: int = Field(5, ge=1)
    """Steps between updates."""
    target_every: int = Field(500, ge=1)
    """Steps between copies to the target network."""
    learning_starts: int = Field(1_000, ge=1)
    """Steps before the first update."""
    capacity: int = Field(1_000_000, ge=1)
    """Agent transitions that the replay buffer keeps."""


class Transitions(NamedTuple):
    """A ring buffer. An observation is stored as its row among all possible observations."""

    row: Array
    move: Array
    reward: Array
    next_row: Array
    terminated: Array


def stock_config(params: DQNParams, double: bool) -> DQNConfig:
    """RLlib's DQN with these parameters. The benchmark also trains it the stock way."""
    network = DefaultModelConfig(
        fcnet_hiddens=[params.width], fcnet_activation="relu", head_fcnet_hiddens=[params.width]
    )
    return (
        DQNConfig()
        .multi_agent(**one_shared_module())
        .rl_module(model_config=network)
        .env_runners(rollout_fragment_length=params.update_every)
        .training(
            lr=params.lr,
            gamma=params.gamma,
            double_q=double,
            dueling=False,
            train_batch_size_per_learner=params.batch_size,
            target_network_update_freq=params.target_every,
            num_steps_sampled_before_learning_starts=params.learning_starts,
            replay_buffer_config={
                "type": "MultiAgentEpisodeReplayBuffer",
                "capacity": params.capacity,
            },
        )
    )


class DQN(Learner[DQNParams]):
    params_model = DQNParams
    knowledge = ("network.",)
    compiled = False
    double = False

    def __init__(self, task: Task, params: DQNParams, seed: int) -> None:
        self.memory = params.memory
        super().__init__(task, params, seed)

    def _build(self) -> None:
        task, params = self.task, self.params
        memories = memory_size(task, self.memory)
        flags = len(task.labels) if self.memory == "label_history" else memories
        capacity = max(params.capacity, task.agents)
        size = memories * task.grid.cells * (4 * (2 + flags) + 9 * task.spec.moves) + 14 * capacity
        self.require_tables(size, size)
        self._env = SwarmVectorEnv(task, 1, 1, None)
        self._env.worlds = self.worlds
        self._rows = self._rows_of(self._env.reset(seed=self.seed)[0])
        self._inputs = torch.from_numpy(_every_input(task, self.memory, memories))
        types = (np.uint32, np.uint8, np.float32, np.uint32, bool)
        self._buffer = Transitions(*(np.zeros(capacity, dtype) for dtype in types))
        self._stored = np.zeros(1, np.int64)
        self._build_network(2 + flags)

    def _build_network(self, inputs: int) -> None:
        from gymnasium.spaces import Box

        config = stock_config(self.params, self.double).environment(SwarmMultiAgentEnv)
        spaces = {MODULE_ID: (Box(0, 1, (inputs,)), self._env.agent_action_space)}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed % 2**63)
            self._rllib = config.build_learner(spaces=spaces)
        self._module, self._adam = (
            self._rllib.module[MODULE_ID],
            self._rllib.get_optimizer(MODULE_ID),
        )
        # Adam makes its state at the first update. Made now, it can be saved and restored in place.
        [group] = self._adam.param_groups
        group["fused"] = True
        self._weights = [weight for weight in group["params"] if weight.requires_grad]
        for weight in self._weights:
            moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            self._adam.state[weight] = {"step": torch.zeros(()), **moments}

    @property
    def bytes_per_agent(self) -> None:
        return None

    def _rows_of(self, observations: Array) -> Array:
        return table_rows(self.task, self.memory, observations[0])

    def _values(self, rows: Array | slice) -> Array:
        with torch.no_grad():
            return self._module.compute_q_values({Columns.OBS: self._inputs[rows]})[
                "qf_preds"
            ].numpy()

    def _train(self, until_steps: int, until_episodes: int) -> None:
        params, arrays = self.params, self.worlds.arrays
        with _one_thread():
            while self.steps < until_steps and self.episodes < until_episodes:
                # Draws are a function of the seed and the step, so they need no saving.
                random = np.random.default_rng([self.seed, Purpose.LEARNER, self.steps])
                acting, live = int(arrays.status["running"][0, 0]), ~arrays.terminated[0]
                moves = self._choose(random)
                observations, rewards, terminated, _, _ = self._env.step(moves[None])
                before, self._rows[:] = self._rows.copy(), self._rows_of(observations)
                if not acting:
                    continue
                count_step(self.stage, acting)
                self._store(Transitions(before, moves, rewards[0], self._rows, terminated[0]), live)
                if self.steps >= params.learning_starts and self.steps % params.update_every == 0:
                    self._update(random)

    def _choose(self, random: np.random.Generator) -> Array:
        rows, inverse = np.unique(self._rows, return_inverse=True)
        epsilon = epsilon_at(self.params.schedule, self.steps)
        shared = self.params.exploration == "shared"
        return epsilon_greedy(random, self._values(rows)[inverse], epsilon, shared)

    def _store(self, step: Transitions, live: Array) -> None:
        slots = (self._stored + np.arange(np.count_nonzero(live))) % len(self._buffer.row)
        for column, values in zip(self._buffer, step, strict=True):
            column[slots] = values[live]
        self._stored += len(slots)

    def _update(self, random: np.random.Generator) -> None:
        size, rllib = self.params.batch_size, self._rllib
        picks = random.integers(min(self._stored[0], len(self._buffer.row)), size=size)
        drawn = Transitions(*(column[picks] for column in self._buffer))
        columns = {
            Columns.OBS: self._inputs[drawn.row.astype(np.int64)],
            Columns.NEXT_OBS: self._inputs[drawn.next_row.astype(np.int64)],
            Columns.ACTIONS: torch.from_numpy(drawn.move),
            Columns.REWARDS: torch.from_numpy(drawn.reward),
            Columns.TERMINATEDS: torch.from_numpy(drawn.terminated),
            "n_step": 1,
            "weights": 1.0,
        }
        # The steps of `Learner.update`, without its batching and bookkeeping, which take longer.
        batch = {MODULE_ID: columns}
        losses = rllib.compute_losses(fwd_out=rllib.module.forward_train(batch), batch=batch)
        rllib.compute_gradients(losses)
        torch.nn.utils.clip_grad_norm_(self._weights, rllib.config.grad_clip, foreach=True)
        self._adam.step()
        last_copy = (self.steps - self.params.update_every) // self.params.target_every
        rllib.last_update_ts_by_mid[MODULE_ID] = last_copy * self.params.target_every
        rllib.after_gradient_based_update(timesteps={NUM_ENV_STEPS_SAMPLED_LIFETIME: self.steps})
        if self.steps % (100 * self.params.update_every) == 0:
            rllib.metrics.reset()  # it keeps every TD error until then

    def _parts(self) -> dict[str, Any]:
        tensors = dict(self._module.state_dict())
        for index, weight in enumerate(self._weights):
            tensors |= {
                f"adam.{index}.{key}": value for key, value in self._adam.state[weight].items()
            }
        network = {f"network.{name}": tensor.numpy() for name, tensor in tensors.items()}
        return {"rows": self._rows, "buffer": self._buffer, "stored": self._stored, **network}

    def policy(self) -> TablePolicy:
        """The network's inputs are few, so its greedy policy is exactly a table."""
        starts = range(0, len(self._inputs), _TABULATED_AT_ONCE)
        with _one_thread():
            values = np.concatenate(
                [self._values(slice(s, s + _TABULATED_AT_ONCE)) for s in starts]
            )
        values = values.reshape(1, -1, self.task.grid.cells, self.task.spec.moves).astype(float)
        return TablePolicy(self.task, self.memory, values.argmax(3), values)


class DoubleDQN(DQN):
    double = True


def _every_input(task: Task, memory: str, memories: int) -> Array:
    """[row] the position and the memory's flags, as `observe` gives them."""
    table = task.layout.flags(memory, np.arange(memories))
    positions = np.tile(task.layout.view.coordinates, (memories, 1))
    return np.concatenate([positions, table.repeat(task.grid.cells, 0)], axis=1, dtype=np.float32)


@contextmanager
def _one_thread() -> Iterator[None]:
    """The network is too small to gain from threads, and sums must not depend on their number."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
