"""The parameters that all learners have."""

from typing import Annotated, Any, ClassVar

from pydantic import Field, model_validator

from swarm_envs.support.errors import KeyedError, unknown
from swarm_envs.support.models import Chance, Model

FOREVER = 2**62
Rate = Annotated[float, Field(gt=0, le=1)]
Value = Annotated[float, Field(ge=-1e12, le=1e12)]
Replays = Annotated[int, Field(ge=0, le=100_000)]


class Params(Model):
    presets: ClassVar[dict[str, dict[str, Any]]] = {}

    preset: str | None = None
    """A named set of defaults. Other parameters still override it."""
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


class GreedyParams(Params):
    """For learners that explore ε-greedily."""

    gamma: float = Field(0.9, gt=0, lt=1)
    """The discount."""
    epsilon: Chance = 0.09
    """The chance of exploring, at first."""
    epsilon_final: Chance | None = None
    """Epsilon moves in a line to this value. By default it stays put."""
    epsilon_steps: int = Field(100_000, ge=1, lt=FOREVER)
    """The steps that this takes."""

    @property
    def schedule(self) -> tuple[float, float, int]:
        final = self.epsilon if self.epsilon_final is None else self.epsilon_final
        return self.epsilon, final, self.epsilon_steps
