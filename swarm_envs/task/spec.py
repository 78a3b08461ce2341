"""The task file's keys. The docstrings become the JSON Schema's descriptions."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from swarm_envs import limits
from swarm_envs.documents import Model
from swarm_envs.errors import KeyedError, shorten
from swarm_envs.machine.reward_machine import RewardMachine
from swarm_envs.machine.spec import Expression, MachineSpec, Name, Names, listed

Chance = Annotated[float, Field(ge=0, le=1)]
Index = Annotated[int, Field(ge=0, lt=2**31)]
Pair = tuple[Index, Index]
Observed = Literal[
    "position", "machine_state", "labels", "label_history", "estimates", "neighbour_labels"
]
GraphName = Literal["complete", "ring", "ring_plus", "grid", "geometric", "proximity"]
_PER_AGENT = r"^agents\s*(?:([*/])\s*([0-9]{1,6}(?:\.[0-9]{1,6})?))?$"


def _either(word: Any, other: Any, is_word: Any = lambda value: isinstance(value, str)) -> Any:
    """A union that picks one branch, so that an error speaks of that branch alone."""
    return Annotated[
        Annotated[word, Tag("<word>")] | Annotated[other, Tag("<other>")],
        Discriminator(lambda value: "<word>" if is_word(value) else "<other>"),
    ]


def _spelt(value: Any) -> bool:
    return isinstance(value, str) and value[:1].isalpha()


def _auto_if_empty(value: Any) -> Any:
    return "auto" if value is None else value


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


class EdgeList(Model):
    edges: tuple[Pair, ...] = Field(min_length=1)
    """Pairs of agents, numbered from 0."""


def _from_networkx(graph: Any) -> Any:
    if not hasattr(graph, "is_directed"):
        return graph
    if graph.is_directed() or graph.is_multigraph():
        raise ValueError("the graph must be undirected, with no parallel edges")
    if len({weight for _, _, weight in graph.edges(data="weight", default=1)}) > 1:
        raise ValueError(
            "the graph has edge weights, but gossip.weights chooses those; "
            "pass networkx.Graph(list(graph.edges))"
        )
    number = {node: n for n in range(len(graph)) for node in (n, f"agent_{n}")}
    if strangers := [node for node in graph if node not in number]:
        raise ValueError(
            f"nodes must be the agents' numbers from 0, or their names, but one is "
            f"{shorten(strangers[0])}; use networkx.relabel_nodes"
        )
    if lonely := [node for node, degree in graph.degree if not degree]:
        raise ValueError(f"the graph is disconnected: node {lonely[0]} has no edge")
    return {"edges": [(number[one], number[other]) for one, other in graph.edges()]}


_Graph: Any = _either(GraphName, EdgeList)
_Exchanges: Any = _either(str, Annotated[int, Field(ge=0, le=limits.EXCHANGES)], _spelt)
_Confirm: Any = _either(Literal["auto"], Annotated[int, Field(ge=0, le=limits.CONFIRM)], _spelt)
_Patience: Any = _either(Literal["auto"], Annotated[int, Field(ge=0, le=limits.MAX_CYCLES)], _spelt)
_Map: Any = _either(str, GeneratedMap, lambda value: not isinstance(value, Mapping | GeneratedMap))
_Starts: Any = _either(
    Literal["marked", "anywhere"], Annotated[tuple[Pair, ...], Field(min_length=1)]
)


class GossipSpec(Model):
    graph: Annotated[_Graph, BeforeValidator(_from_networkx)] = "ring_plus"
    """Who can talk to whom."""
    exchanges: _Exchanges = "agents/2"
    """Exchanges a step: a number, or a rate such as agents/2 or agents*3."""
    weights: Literal["uniform", "optimal"] = "uniform"
    """How an agent picks among its neighbours."""
    margin: float = Field(0.0, ge=0)
    """Agents test near(zone, mu) with mu - margin."""
    loss: float = Field(0.0, ge=0, lt=1)
    """The chance that an exchange is lost."""
    confirm: Annotated[_Confirm, BeforeValidator(_auto_if_empty)] = "auto"
    """Agreeing exchanges needed before a machine state advances and spreads. 0 turns it off."""
    patience: _Patience = "auto"
    """Steps for which agents see an ending that does not come before they start over. 0: never."""
    radius: float | None = Field(None, gt=0, le=2048)
    """Radio range: cells for proximity, a share of the unit square's side for geometric."""
    seed: Index = 0
    """Picks the edges of ring_plus and geometric."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.exchanges, str):
            rate = re.match(_PER_AGENT, self.exchanges)
            if not rate or float(rate[2] or 1) == 0:
                problem = (
                    f"should be a number or a rate such as agents/2, not {shorten(self.exchanges)}"
                )
                raise KeyedError(("exchanges",), problem)
        if self.radius is not None and self.graph not in ("geometric", "proximity"):
            raise KeyedError(
                ("radius",), "only geometric and proximity graphs have one; set it to null"
            )
        if self.weights == "optimal" and self.graph == "proximity":
            raise KeyedError(("weights",), "optimal weights need a fixed graph, not proximity")
        return self

    def exchanges_for(self, agents: int) -> int:
        if agents == 1:
            return 0
        if not (rate := re.match(_PER_AGENT, str(self.exchanges))):
            return int(self.exchanges)
        factor = Fraction(rate[2] or 1)
        return math.ceil(agents / factor if rate[1] == "/" else agents * factor)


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


class TaskSpec(Model):
    name: Name | None = None
    """Shown in figures. The default is the file's name."""
    description: str = ""
    """What the task is about."""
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
    propositions: dict[Name, Expression] = Field({}, max_length=limits.NAMES)
    """Named conditions for guards to use."""
    machine: MachineSpec
    """The reward machine."""
    gossip: GossipSpec = Field(default_factory=GossipSpec)
    """The gossip channel."""
    erg: ErgSpec | None = None
    """The extended reachability goal, for the ERG controllers."""
    shaping: ShapingSpec | None = None
    """Adds potential-based shaping to the rewards."""

    @field_validator("machine", mode="before")
    @classmethod
    def _accept_objects(cls, machine: Any) -> Any:
        return machine.spec if isinstance(machine, RewardMachine) else machine

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.observe)) < len(self.observe):
            raise KeyedError(("observe",), "a part is listed twice")
        exchanges = self.gossip.exchanges_for(self.agents)
        if exchanges > limits.EXCHANGES:
            raise KeyedError(("gossip", "exchanges"), f"over the limit of {limits.EXCHANGES:,}")
        if self.gossip.weights == "optimal" and self.agents > limits.OPTIMISED_AGENTS:
            problem = f"optimal weights have a limit of {limits.OPTIMISED_AGENTS:,} agents"
            raise KeyedError(("gossip", "weights"), problem)
        if self.scope == "agent" and self.noise:
            raise KeyedError(("noise",), "needs scope: swarm")
        if self.scope == "swarm" and self.erg:
            raise KeyedError(("erg",), "needs scope: agent")
        if self.gossip.confirm not in (0, "auto") and (self.scope == "agent" or not exchanges):
            problem = "needs scope: swarm, two or more agents and at least one exchange"
            raise KeyedError(("gossip", "confirm"), problem)
        return self
