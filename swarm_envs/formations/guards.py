"""A machine's edges as goals for a search. Nothing here knows of walls or starts."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.types import NEAR, Labeller
from swarm_envs.core.robustness import ALL, ANY, COMPARISON, NODE, Goal
from swarm_envs.machine.expressions import (
    FALSE,
    TRUE,
    Atom,
    Comparison,
    Formula,
    Held,
    Junction,
    Not,
    atoms,
    holds,
)
from swarm_envs.machine.reward_machine import RewardMachine

_SHARE_UNIT = 0.15
_SHAPE_UNITS = {3: 0.3, 4: 0.6}  # of skewness and kurtosis


class Way(NamedTuple):
    """An edge, with its states as numbers."""

    guard: Formula
    target: int
    reward: float
    position: int | None  # in the task file; None for staying where no edge matches


def can_hold_in(guard: Formula, names: Sequence[str], labels: Array | None) -> bool:
    """Whether one of the labels, whose bits have those names, meets the guard. None is all."""
    if labels is None:
        return True
    bit = {name: 1 << index for index, name in enumerate(names)}
    relevant = sum({bit[atom.name] for atom in atoms(guard)})
    return any(
        holds(guard, lambda atom, label=label: bool(label & bit[atom.name]))  # type: ignore[misc]
        for label in np.unique(labels & relevant).tolist()
    )


class Guards:
    """`labels` has each name's meaning, and `conditions` each comparison's number."""

    def __init__(
        self,
        machine: RewardMachine,
        labels: Mapping[str, Formula],
        conditions: Mapping[Atom, int],
        labeller: Labeller,
        features: Array,
        cell_size: float = 1.0,
        agents: int | None = None,
        possible_labels: Array | None = None,
    ) -> None:
        """`features[feature, y, x]` are on a lattice of that spacing."""
        self._agents = agents
        self._cell_size, self._shape = cell_size, features.shape[1:]
        self.machine, self.labeller, self.features = (
            machine,
            labeller,
            features.reshape(len(features), -1),
        )
        self._labels, self._conditions = labels, conditions
        self._goals: dict[tuple[Formula, bool], Goal] = {}
        number = {state: index for index, state in enumerate(machine.states)}
        can_hold = cache(lambda guard: can_hold_in(guard, list(labels), possible_labels))
        self.ways = []
        for name, state in number.items():
            # A translated formula has many edges that no map allows, such as two far zones at once.
            edges = machine.outgoing[name]
            onward = {edge.to for edge in edges if can_hold(edge.guard)} - {name, *machine.failure}
            edges = [edge for edge in edges if can_hold(edge.guard) or not onward]
            ways = [Way(e.guard, number[e.to], e.reward, e.position) for e in edges]
            self.ways.append([*ways, Way(TRUE, state, 0.0, None)])
        self.success = np.isin(machine.states, machine.success)
        self.final = np.isin(machine.states, list(machine.final))
        self.endless = not self.success.any()
        links = np.array(
            [(state, way.target) for state, ways in enumerate(self.ways) for way in ways]
        )
        graph = csr_array((np.ones(len(links)), links.T), (len(number),) * 2)
        self._loop = connected_components(graph, connection="strong")[1]
        # [state] edges to success. Without a success state, all running states are as good.
        self.hops = np.where(self.final, np.inf, 0.0)
        if not self.endless:
            goals = np.flatnonzero(self.success)
            self.hops = dijkstra(graph.T, indices=goals, unweighted=True, min_only=True)

    def gain(self, state: Any, target: Any, reward: Any) -> Any:
        """The reward as a planner counts it. Success comes first, so circling earns nothing."""
        circles = (self._loop[state] == self._loop[target]) & (reward > 0) & (not self.endless)
        return np.where(circles, 0.0, reward)

    def step_reward(self, state: int) -> float:
        """What an ordinary step pays in a state: 0 or less. Anything lower is a penalty."""
        staying = next(way for way in self.ways[state] if way.guard == TRUE)
        return min(staying.reward, 0.0) if staying.target == state else 0.0

    def to_take(self, state: int, index: int) -> Formula:
        """That edge is the first to match, and the next state survives while agents agree on it."""
        target = self.ways[state][index].target
        survives = Not(self._matches(target, lambda way: self.hops[way.target] == np.inf))
        taken = self._matches(state, lambda way: way is self.ways[state][index])
        return taken if self.final[target] else Junction(True, (taken, survives))

    def to_stay_safe(self, state: int, heading_for: int | None = None) -> Formula:
        """No edge fails, pays a penalty, or leads further from success than `heading_for` does."""
        usual = self.step_reward(state)

        def harms(way: Way) -> bool:
            if way.target == heading_for != state:
                return False
            astray = heading_for is not None and way.target != state
            astray = astray and self.hops[way.target] > self.hops[heading_for]
            return bool(astray or self.hops[way.target] == np.inf or way.reward < usual)

        return Not(self._matches(state, harms))

    def _matches(self, state: int, is_chosen: Callable[[Way], bool]) -> Formula:
        """The first edge to match is one of the chosen."""
        others: list[Formula] = []
        cases: list[Formula] = []
        for way in self.ways[state]:
            if is_chosen(way):
                cases.append(Junction(True, (way.guard, *others)))
            else:
                others.append(Not(way.guard))
        return Junction(False, tuple(cases))

    def goal(self, formula: Formula, for_long: bool = False) -> Goal:
        """An unwanted `held` counts only `for_long`: a short stay does not set it off."""
        if (key := (formula, for_long)) not in self._goals:
            nodes = np.array(list(self._nodes(formula, True, False, for_long)), NODE)
            stack = np.empty((len(nodes), 2))
            self._goals[key] = Goal(
                nodes=nodes,
                labeller=self.labeller,
                zone_distance=self._zone_distance,
                least_spread=(self._cell_size / 2) ** 2,
                stack=stack,
            )
        return self._goals[key]

    def _nodes(
        self, formula: Formula, wanted: bool, resolved: bool, for_long: bool
    ) -> Iterator[tuple[int, int, int, float, float]]:
        """Each `not` is pushed down to the comparisons."""
        if isinstance(formula, Not):
            yield from self._nodes(formula.term, not wanted, resolved, for_long)
        elif isinstance(formula, Junction):
            for term in formula.terms:
                yield from self._nodes(term, wanted, resolved, for_long)
            yield ALL if formula.every == wanted else ANY, len(formula.terms), 0, 0.0, 0.0
        elif not resolved:
            yield from self._nodes(self._labels[formula.name], wanted, True, for_long)
        elif isinstance(formula, Held):
            yield from self._nodes(
                formula.term if wanted or for_long else FALSE, wanted, True, for_long
            )
        else:
            condition = self._conditions[formula]
            scale = (1 if wanted else -1) / self._units[condition]
            yield COMPARISON, 0, condition, scale, max(scale * self._rounding(formula), 0.0)

    def _rounding(self, atom: Atom) -> float:
        """A share counts whole agents, so its bound might as well lie half way between two counts.

        Returns what that would add to the distance from the bound. Without it, a cap of exactly
        two agents would leave two agents no margin.
        """
        if not (self._agents and isinstance(atom, Comparison) and len(atom.terms) == 1):
            return 0.0
        [(statistic, weight)] = atom.terms
        condition = self.labeller.conditions[self._conditions[atom]]
        bound, side = (condition["low"], 1) if atom.high == math.inf else (condition["high"], -1)
        if not isinstance(statistic.of, str) or math.isinf(bound):
            return 0.0
        one_agent = abs(weight) / self._agents
        return float(side * (bound % one_agent - one_agent / 2))

    def condition_name(self, condition: int) -> str:
        return list(self._conditions)[condition].name

    def zones_to_fill(self, nodes: Array) -> set[str]:
        """Those whose share some comparison wants higher."""
        atoms, zones = list(self._conditions), set()
        for node in nodes[nodes["kind"] == COMPARISON]:
            if isinstance(atom := atoms[node["condition"]], Comparison):
                wants_more = (atom.high == math.inf) == (node["scale"] > 0)
                zones |= {
                    of
                    for (of, _), weight in atom.terms
                    if isinstance(of, str) and wants_more == (weight > 0)
                }
        return zones

    def features_read(self, goal: Goal) -> Array:
        rows: set[int] = set()
        for node in goal.nodes[goal.nodes["kind"] == COMPARISON]:
            condition = self.labeller.conditions[node["condition"]]
            if condition["order"] == NEAR:
                rows |= {0, 1}
            for term in self.labeller.terms[slice(*condition["terms"])]:
                rows.update(term["rows"][: term["order"]].tolist())
        return np.array(sorted(rows), int)

    @cached_property
    def _units(self) -> list[float]:
        """[condition] about what a step of one cell by the whole swarm changes."""
        return [
            self._unit(atom, self.labeller.conditions[index])
            for atom, index in self._conditions.items()
        ]

    def _unit(self, atom: Atom, condition: Any) -> float:
        if not isinstance(atom, Comparison):
            return self._cell_size
        bound, unit = min(abs(atom.low), abs(atom.high)), 0.0
        terms = self.labeller.terms[slice(*condition["terms"])]
        for (statistic, weight), term in zip(atom.terms, terms, strict=True):
            if isinstance(statistic.of, str):
                own = _SHARE_UNIT
            elif statistic.order in _SHAPE_UNITS:
                own = _SHAPE_UNITS[statistic.order]
            else:
                own = self._slope(term["rows"][0])
                if statistic.order == 2:  # half the rise as the deviation grows by that slope
                    own *= own / 2 + math.sqrt(bound / abs(weight))
            unit = max(unit, abs(weight) * own)
        return unit

    def _slope(self, feature: int) -> float:
        values = self.features[feature].reshape(self._shape)
        squares = (np.square(np.diff(values, axis=axis)).sum() for axis in (0, 1))
        return math.sqrt(sum(squares) / values.size) or 1.0

    @cached_property
    def _zone_distance(self) -> Array:
        from scipy.ndimage import distance_transform_cdt

        zones = np.diff(np.diff(self.labeller.zone_sums, axis=1), axis=2) > 0
        fields = np.zeros(zones.shape, np.float32)
        for field, zone in zip(fields, zones, strict=True):
            depth = distance_transform_cdt(np.pad(zone, 1))[1:-1, 1:-1]
            field[...] = np.where(zone, 1 - depth, distance_transform_cdt(~zone))
        return fields
