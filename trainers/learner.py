"""What every learner offers to runs, comparisons and RLlib."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import numpy as np
from pydantic import Field, model_validator

from swarm_envs import limits
from swarm_envs.core.random import checked_seed
from swarm_envs.core.types import Array
from swarm_envs.documents import Model
from swarm_envs.errors import InputError, KeyedError, unknown
from swarm_envs.task.loading import load_task
from swarm_envs.task.spec import Chance
from swarm_envs.task.task import Task
from swarm_envs.worlds import Worlds
from trainers.policy import Memory, TablePolicy
from trainers.tabular.experience import PROGRESS, Tally, hazards

FOREVER = 2**62
Rate = Annotated[float, Field(gt=0, le=1)]
Value = Annotated[float, Field(ge=-1e12, le=1e12)]


class Params(Model):
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    preset: str | None = None
    """A named set of defaults. Other parameters still override it."""
    gamma: float = Field(0.9, gt=0, lt=1)
    """The discount."""
    epsilon: Chance = 0.09
    """The chance of exploring, at first."""
    epsilon_final: Chance | None = None
    """Epsilon moves in a line to this value. By default it stays put."""
    epsilon_steps: int = Field(100_000, ge=1, lt=FOREVER)
    """The steps that this takes."""
    max_gib: float = Field(2.0, gt=0)
    """Tables larger than this are refused."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: Any) -> Any:
        if (preset := data.get("preset")) is None:
            return data
        if str(preset) not in cls.presets:
            raise KeyedError(("preset",), unknown("preset", preset, cls.presets))
        return {**cls.presets[preset], **data}

    @property
    def schedule(self) -> tuple[float, float, int]:
        final = self.epsilon if self.epsilon_final is None else self.epsilon_final
        return self.epsilon, final, self.epsilon_steps


P = TypeVar("P", bound=Params)


class Learner(ABC, Generic[P]):
    """All of a learner's state is in arrays, so stopping and restoring it changes nothing."""

    params_model: ClassVar[type[Params]]
    memory: Memory = "machine_state"
    compiled = True
    on_policy = False
    needs_our_tasks = True  # else its rule makes sense on any discrete observation
    gathers = False  # it can bring a drifting swarm together
    plans_for_success = False  # whatever the rewards favour

    def __init__(self, task: Task, params: P, seed: int) -> None:
        self.params, self.seed = params, checked_seed(seed)
        overrides = self._task_overrides(task)
        needed = [p for p in ("position", self.memory) if p not in (*task.spec.observe, "none")]
        if needed:
            overrides["observe"] = [*task.spec.observe, *needed]
        self.task = load_task(task, **overrides)
        self.worlds = Worlds(self.task)
        self.worlds.seed(seed)
        self.tally = Tally(np.zeros(1, PROGRESS), hazards(self.task))
        self.progress = self.tally.progress[0]
        self._build()

    def _task_overrides(self, task: Task) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _build(self) -> None:
        """Allocate the tables."""

    @abstractmethod
    def _train(self, until_steps: int, until_episodes: int) -> None: ...

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """The arrays, and named tuples of them, that training changes."""

    @abstractmethod
    def policy(self) -> TablePolicy:
        """The greedy policy now. Asking for it does not disturb training."""

    @property
    def steps(self) -> int:
        return int(self.progress["steps"])

    @property
    def episodes(self) -> int:
        return int(self.progress["episodes"])

    def advance(self, steps: int = FOREVER, episodes: int = FOREVER) -> None:
        """Train for this many more steps or episodes, whichever ends first."""
        if min(steps, episodes) >= FOREVER:
            raise InputError("advance() needs a number of steps or of episodes")
        self._train(self.steps + min(steps, FOREVER), self.episodes + min(episodes, FOREVER))

    def report(self) -> dict[str, Any]:
        """What this algorithm adds to a run's result."""
        return {"hazard_entries": int(self.progress["hazards"])} if self.task.spec.erg else {}

    def require_tables(self, size: int, way_out: str) -> None:
        way_out = f"{way_out}, or raise the parameter max_gib"
        limits.require_memory("the Q-tables", size, way_out, self.params.max_gib * 2**30)

    def state(self) -> dict[str, Array]:
        """The live arrays, not copies."""
        parts = {"world": self.worlds.arrays, "progress": self.tally.progress, **self._parts()}
        return {name: array for key, part in parts.items() for name, array in _arrays(key, part)}

    def restore(self, saved: Mapping[str, Array]) -> None:
        live = self.state()
        for name, array in live.items():
            if name not in saved or (saved[name].shape, saved[name].dtype) != (
                array.shape,
                array.dtype,
            ):
                raise InputError(f"the checkpoint does not fit this task and algorithm, at {name}")
        for name, array in live.items():
            array[...] = saved[name]


def _arrays(name: str, part: Any) -> Iterator[tuple[str, Array]]:
    if isinstance(part, np.ndarray):
        yield name, part
    elif hasattr(part, "_asdict"):
        for field, inner in part._asdict().items():
            yield from _arrays(f"{name}.{field}", inner)
