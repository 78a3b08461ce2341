"""The learners that run the TD loop, and their parameters."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.random import Purpose, new_stream
from swarm_envs.support.errors import InputError
from swarm_envs.support.models import Chance
from trainers.base.exploration import as_booleans, as_masks
from trainers.base.learner import Learner
from trainers.base.params import GreedyParams, Rate, Replays, Value
from trainers.base.policy import memory_size
from trainers.base.table_policy import TablePolicy
from trainers.td.loop import OUTCOME, Replay, TDSettings, TDState, train_td


class TDParams(GreedyParams):
    """The defaults are the Multi-ERG paper's constants."""

    alpha: Rate = 0.1
    """The learning rate."""
    initial_value: Value = 0.0
    """What every Q-value starts at."""
    exploration: Literal["shared", "independent"] = "independent"
    """Whether all agents take their random draws from one seed."""

    @property
    @abstractmethod
    def shares_table(self) -> bool: ...


class TableParams(TDParams):
    tables: Literal["agent", "shared"] = "agent"
    """One table for each agent, or one for all."""
    reward: Literal["team", "estimated"] = "team"
    """Learn from the true machine's reward, or from what each agent's estimated machine pays."""

    @property
    def shares_table(self) -> bool:
        return self.tables == "shared"


class SwarmParams(TableParams):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {"exploration": "independent", "alpha": 0.1, "epsilon": 0.3, "initial_value": 0.0}
    }

    alpha: Rate = 0.5
    epsilon: Chance = 0.1
    initial_value: Value = 1.0
    exploration: Literal["shared", "independent"] = "shared"


class PlainParams(TableParams):
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {}}


class DynaParams(PlainParams):
    replays: Replays = 5
    """Simulated updates after each real one."""


T = TypeVar("T", bound=TDParams)


class TDLearner(Learner[T]):
    needs_our_tasks = False
    knowledge: tuple[str, ...] = ("tables.replay.",)  # the Q-values are the policy's own

    def _build(self) -> None:
        task, params = self.task, self.params
        if self._paid_by_estimate and task.rules.confirming.streak:
            raise InputError(
                "reward=estimated needs gossip.confirm=0: final states are never confirmed"
            )
        count, moves = 1 if params.shares_table else task.agents, task.spec.moves
        memories = memory_size(task, self.memory)
        rows = memories * task.grid.cells
        pairs = rows * moves if self._replays else 0
        each = rows * moves * 9 + pairs * (OUTCOME.itemsize + 8)
        self.require_tables(count * each, each)
        # A boxed-in agent has no available move, but must still be given one to take.
        available = task.grid.available | ~task.grid.available.any(1, keepdims=True)
        self.tables = TDState(
            q=np.full((count, rows, moves), params.initial_value),
            allowed=np.tile(as_masks(available | (task.spec.scope == "swarm")), (1, memories)),
            replay=Replay(
                outcomes=np.zeros((count, pairs), OUTCOME),
                tried=np.zeros((count, pairs), np.int64),
                known=np.zeros(count, np.int64),
            ),
            stream=new_stream(self.seed, Purpose.LEARNER),
            actions=self.worlds.actions[0],
            taken=np.zeros(task.agents, np.uint8),
            rows=np.zeros(task.agents, np.uint32),
            acting=np.zeros(task.agents, bool),
        )

    @property
    def _paid_by_estimate(self) -> bool:
        return getattr(self.params, "reward", None) == "estimated"

    @property
    def _replays(self) -> int:
        return getattr(self.params, "replays", 0)

    @property
    def settings(self) -> TDSettings:
        params, machine = self.params, self.task.rules.machine
        return TDSettings(
            alpha=params.alpha,
            gamma=params.gamma,
            epsilon=params.schedule,
            shared_draws=params.exploration == "shared",
            on_policy=self.on_policy,
            replays=self._replays,
            by_history=self.memory == "label_history",
            stride=0 if self.memory == "none" else self.task.grid.cells,
            paid_by_estimate=self._paid_by_estimate,
            edge_reward=machine.reward,
        )

    def _train(self, until_steps: int, until_episodes: int) -> None:
        train_td(self.stage, self.settings, self.tables, until_steps, until_episodes)

    def _parts(self) -> dict[str, Any]:
        return {"tables": self.tables}

    @property
    def bytes_per_agent(self) -> float | None:
        return None if self.params.shares_table else 0.0

    def warm_start(self, policy: Mapping[str, Array], learned: Mapping[str, Array]) -> None:
        self.restore(learned)
        self.tables.q[...] = policy["values"].reshape(self.tables.q.shape)

    def policy(self) -> TablePolicy:
        return self.greedy_policy()

    def greedy_policy(self) -> TablePolicy:
        q = self.tables.q
        allowed = as_booleans(self.tables.allowed, q.shape[2])
        shape = (len(q), -1, self.task.grid.cells)
        actions = (q if allowed.all() else np.where(allowed, q, -np.inf)).argmax(2)
        values = q.reshape(*shape, q.shape[2]).copy()
        return TablePolicy(self.task, self.memory, actions.reshape(shape), values)


class SwarmQRM(TDLearner[SwarmParams]):
    params_model = SwarmParams


class QAS(TDLearner[SwarmParams]):
    params_model = SwarmParams
    memory = "label_history"


class QLearning(TDLearner[PlainParams]):
    params_model = PlainParams


class Sarsa(QLearning):
    on_policy = True


class DynaQ(TDLearner[DynaParams]):
    params_model = DynaParams
    needs_our_tasks = True
