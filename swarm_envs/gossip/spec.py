"""The `gossip` section of a task file."""

import math
import re
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from swarm_envs.support import limits
from swarm_envs.support.errors import KeyedError, shorten
from swarm_envs.support.models import Index, Model, Pair, either, is_spelt

GraphName = Literal["complete", "ring", "ring_plus", "grid", "geometric", "proximity"]
_PER_AGENT = r"^agents\s*(?:([*/])\s*([0-9]{1,6}(?:\.[0-9]{1,6})?))?$"


def _auto_if_empty(value: Any) -> Any:
    return "auto" if value is None else value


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


_Graph: Any = either(GraphName, EdgeList)
_Exchanges: Any = either(str, Annotated[int, Field(ge=0, le=limits.EXCHANGES)], is_spelt)
_Confirm: Any = either(Literal["auto"], Annotated[int, Field(ge=0, le=limits.CONFIRM)], is_spelt)
_Patience: Any = either(
    Literal["auto"], Annotated[int, Field(ge=0, le=limits.MAX_CYCLES)], is_spelt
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

    def require_fit(self, agents: int, shared_machine: bool) -> None:
        exchanges = self.exchanges_for(agents)
        if exchanges > limits.EXCHANGES:
            raise KeyedError(("gossip", "exchanges"), f"over the limit of {limits.EXCHANGES:,}")
        if self.weights == "optimal" and agents > limits.OPTIMISED_AGENTS:
            problem = f"optimal weights have a limit of {limits.OPTIMISED_AGENTS:,} agents"
            raise KeyedError(("gossip", "weights"), problem)
        if self.confirm not in (0, "auto") and not (shared_machine and exchanges):
            problem = "needs scope: swarm, two or more agents and at least one exchange"
            raise KeyedError(("gossip", "confirm"), problem)

    def exchanges_for(self, agents: int) -> int:
        if agents == 1:
            return 0
        if not (rate := re.match(_PER_AGENT, str(self.exchanges))):
            return int(self.exchanges)
        factor = Fraction(rate[2] or 1)
        return math.ceil(agents / factor if rate[1] == "/" else agents * factor)
