"""The task file's keys. The docstrings become the JSON Schema's descriptions."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, field_validator, model_validator

from swarm_envs.gossip.spec import GossipSpec
from swarm_envs.machine.reward_machine import RewardMachine
from swarm_envs.machine.spec import Expression, MachineSpec, Name, Names, listed
from swarm_envs.support import limits
from swarm_envs.support.errors import InputError, KeyedError
from swarm_envs.support.models import Chance, Index, Model, Pair, either

Observed = Literal[
    "position",
    "machine_state",
    "labels",
    "label_history",
    "estimates",
    "neighbour_labels",
    "rank",
    "neighbours",
]


def _joined_rows(value: Any) -> Any:
    """A map may be a list of rows, and a row a list of symbols."""
    if not isinstance(value, list | tuple):
        return value
    rows = []
    for number, row in enumerate(value):
        symbols = row if isinstance(row, list | tuple) else [row]
        if not all(isinstance(symbol, str | int) for symbol in symbols):
            raise KeyedError((number,), "put this row in quotes: YAML reads # as a comment")
        rows.append("".join(map(str, symbols)))
    return "\n".join(rows)


def _one_or_more_cells(value: Any) -> Any:
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return [value] if is_pair and all(isinstance(part, str | int) for part in value) else value


class GeneratedMap(Model):
    size: int = Field(10, ge=2, le=math.isqrt(limits.CELLS))
    """Cells along each side."""
    density: float = Field(0.3, ge=0, lt=1)
    """The chance that a cell holds obstacles."""
    propositions: int = Field(2, ge=1, le=12)
    """Kinds of obstacle: A, B and so on. An obstacle cell holds one or more."""
    seed: Index = 0
    """Picks the map."""


_Map: Any = either(str, GeneratedMap, lambda value: not isinstance(value, Mapping | GeneratedMap))
_Starts: Any = either(
    Literal["marked", "anywhere"], Annotated[tuple[Pair, ...], Field(min_length=1)]
)


class ErgSpec(Model):
    goal: Expression
    """The condition to reach, φ2."""
    preserve: Expression = "true"
    """The condition to keep on the way, the initial φ1."""


class ShapingSpec(Model):
    scale: float = Field(1.0, gt=0, le=1e12)
    """The fall in potential from success to the farthest cell."""
    gamma: float = Field(0.99, gt=0, le=1)
    """Your learner's discount."""


class MachineKeys(Model):
    """The keys that every task has, with a map or without."""

    model_config = ConfigDict(json_schema_extra=lambda schema: schema["required"].remove("machine"))

    name: Name | None = None
    """Shown in figures. The default is the file's name."""
    description: str = ""
    """What the task is about."""
    propositions: dict[Name, Expression] = Field({}, max_length=limits.NAMES)
    """Named conditions for guards to use."""
    machine: MachineSpec
    """The reward machine."""
    ltl: str | None = Field(None, exclude=True)  # what is stored is the machine that it became
    """The goal in temporal logic, in place of `machine`."""
    gossip: GossipSpec = Field(default_factory=GossipSpec)
    """The gossip channel."""
    shaping: ShapingSpec | None = None
    """Adds potential-based shaping to the rewards."""

    @model_validator(mode="before")
    @classmethod
    def _translate_ltl(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or data.get("ltl") is None:
            return data
        if "machine" in data:
            raise KeyedError(("ltl",), "it stands in place of `machine`; keep one of the two")
        if not isinstance(data["ltl"], str):
            raise KeyedError(("ltl",), "should be a formula, such as `F dock & G !fire`")
        try:
            return {**data, "machine": RewardMachine.from_ltl(data["ltl"])}
        except InputError as error:
            raise KeyedError(("ltl",), str(error)) from None

    @field_validator("machine", mode="before")
    @classmethod
    def _accept_objects(cls, machine: Any) -> Any:
        return machine.spec if isinstance(machine, RewardMachine) else machine


class TaskSpec(MachineKeys):
    map: Annotated[_Map, BeforeValidator(_joined_rows, _Map | list[str])]
    """Rows of symbols: . floor, # wall, S start, and zone symbols. Or a generator's settings."""
    zones: dict[Name, Names] | None = None
    """The zone, or zones, that each map symbol marks. Without this key a symbol names its zone."""
    walls: tuple[tuple[Pair, Pair], ...] = ()
    """Thin walls, each between two neighbouring [x, y] cells."""
    agents: int = Field(50, ge=1, le=limits.AGENTS)
    """How many agents there are."""
    starts: Annotated[
        _Starts | None, BeforeValidator(_one_or_more_cells, _Starts | Pair | None)
    ] = None
    """Drawn from the S cells, drawn from anywhere, or [x, y] cells dealt to the agents in turn."""
    moves: int = Field(5, ge=4, le=5)
    """North, south, west, east and stay. 4 leaves out stay."""
    collisions: bool = False
    """One agent to a cell."""
    slip: Chance = 0.0
    """The chance that a random move replaces the chosen one."""
    stuck: Chance = 0.0
    """The share of agents that cannot move, drawn anew each episode."""
    noise: Chance = 0.0
    """The chance that an agent senses a neighbouring cell instead of its own."""
    max_cycles: int = Field(500, ge=1, le=limits.MAX_CYCLES)
    """Episodes are truncated after this many steps."""
    deadline: int | None = Field(None, ge=1, le=limits.MAX_CYCLES)
    """Evaluation counts a success only within this many steps. By default max_cycles or, on a
    generated map, five times its size."""
    scope: Literal["swarm", "agent"] = "swarm"
    """One machine on the swarm's moments, or one for each agent on its own cell."""
    observe: Annotated[
        tuple[Observed, ...], BeforeValidator(listed, tuple[Observed, ...] | Observed)
    ] = Field(("position", "machine_state"), min_length=1)
    """The parts of an observation, in order."""
    erg: ErgSpec | None = None
    """The extended reachability goal, for the ERG controllers."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.observe)) < len(self.observe):
            raise KeyedError(("observe",), "a part is listed twice")
        self.gossip.require_fit(self.agents, shared_machine=self.scope == "swarm")
        if self.scope == "agent" and self.noise:
            raise KeyedError(("noise",), "needs scope: swarm")
        if self.scope == "swarm" and self.erg:
            raise KeyedError(("erg",), "needs scope: agent")
        return self
