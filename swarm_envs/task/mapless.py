"""A task with no map, for `wrap` and `Node`: its keys, and the arrays compiled from them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.types import TOLERANCE, Confirming
from swarm_envs.core.sensing import NO_SHAPE, SHAPE, Recipe, features_of
from swarm_envs.core.world import Channel
from swarm_envs.formations.guards import Guards
from swarm_envs.gossip.channel import compile_channel, compile_confirming
from swarm_envs.machine.polynomials import Polynomial
from swarm_envs.machine.reward_machine import RewardMachine
from swarm_envs.machine.spec import Name, listed
from swarm_envs.support import limits
from swarm_envs.support.documents import Document
from swarm_envs.support.errors import InputError, KeyedError, shorten
from swarm_envs.support.models import Model
from swarm_envs.task.labelling import Feature, compile_labeller, feature_name
from swarm_envs.task.layout import place_parts
from swarm_envs.task.logic import compile_machine
from swarm_envs.task.names import Names, Space
from swarm_envs.task.spec import MachineKeys

Point = tuple[float, float]
Believed = Literal["machine_state", "labels", "label_history", "estimates", "rank"]
_LATTICE = 9  # points a side, on which the size of a guard's units is judged


class Circle(Model):
    centre: Point
    radius: float = Field(gt=0)


class Zone(Model):
    box: tuple[Point, Point] | None = None
    """Two opposite corners."""
    circle: Circle | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if (self.box is None) == (self.circle is None):
            raise ValueError("give one of box and circle")
        return self

    @property
    def shape(self) -> tuple[tuple[float, ...], float]:
        """Its left, right, top and bottom, and how far it reaches beyond them."""
        if self.circle:
            x, y = self.circle.centre
            return (x, x, y, y), self.circle.radius
        xs, ys = zip(*self.box or (), strict=True)
        return (*sorted(xs), *sorted(ys)), 0.0


class MaplessSpec(MachineKeys):
    variables: tuple[Name, ...] = Field(("x", "y"), min_length=2, max_length=limits.NAMES)
    """What each agent senses, in order. Zones and radio range are in the first two."""
    zones: dict[Name, Zone] = Field({}, max_length=limits.NAMES)
    """Boxes and circles."""
    agents: int | None = Field(None, ge=1, le=limits.AGENTS)
    """`wrap` takes it from the environment. A Node must be told."""
    observe: Annotated[tuple[Believed, ...], BeforeValidator(listed)] = ("machine_state",)
    """The parts that follow the environment's own observation."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("variables", "observe"):
            if len(set(getattr(self, key))) < len(getattr(self, key)):
                raise KeyedError((key,), "one is listed twice")
        if self.gossip.graph == "proximity" and self.gossip.radius is None:
            raise KeyedError(("gossip", "graph"), "with no map, proximity needs a radius")
        self.gossip.require_fit(self.agents or 2, shared_machine=True)
        return self


class MaplessTask:
    def __init__(self, spec: MaplessSpec, source: Document) -> None:
        self.spec, self.source, self.name = spec, source, spec.name or "task"
        self.machine = RewardMachine.from_spec(spec.machine)
        self.states = self.machine.states
        space = Space(dict.fromkeys(spec.zones, True), spec.variables, inside=2 * TOLERANCE)
        self.names = Names(spec.propositions, spec, space)
        self.labels = tuple(self.names.labels)
        axes = [Polynomial.of(variable) for variable in spec.variables[:2]]
        self.labeller, features, self._conditions = compile_labeller(
            list(self.names.labels.values()), axes, self._describe_near, spec.gossip.margin
        )
        self.features = [feature_name(feature) for feature in features]
        self.recipe = self._recipe(features)
        self.compiled_machine, self.edge_positions = compile_machine(self.machine, self.labels)
        self.observation_parts = place_parts(
            spec.observe, len(self.states), len(self.labels), len(features)
        )
        self.observation_size = max(part.stop for part in self.observation_parts.values())

    def _describe_near(self, condition: Any, zone: str) -> None:
        condition["box"], condition["rounding"] = self.spec.zones[zone].shape

    def _recipe(self, features: Sequence[Feature]) -> Recipe:
        zones, variables = list(self.spec.zones), self.spec.variables
        polynomials = [() if isinstance(of, str) else of.terms for of, _ in features]
        terms = [term for polynomial in polynomials for term in polynomial]
        exponents = [[monomial.count(name) for name in variables] for monomial, _ in terms]
        return Recipe(
            shape=np.array(
                [zones.index(of) if isinstance(of, str) else NO_SHAPE for of, _ in features]
            ),
            power=np.array([power for _, power in features]),
            first=np.cumsum([0, *map(len, polynomials)]),
            coefficient=np.array([coefficient for _, coefficient in terms], float),
            exponents=np.array(exponents, np.int64),
            shapes=np.array([zone.shape for zone in self.spec.zones.values()], SHAPE),
        )

    def features_at(self, sensed: Array) -> Array:
        """[feature, point] from `sensed[point, variable]`."""
        table = np.empty((len(self.features), len(sensed)))
        features_of(self.recipe, sensed, table)
        return table

    @cached_property
    def extent(self) -> Array:
        """[axis, (least, greatest)] of the zones, which is all that is known of the arena."""
        shapes = self.recipe.shapes
        if not len(shapes):
            return np.array([[-1.0, 1.0]] * 2)
        edges = shapes["box"].reshape(-1, 2, 2) + shapes["rounding"][:, None, None] * [-1, 1]
        return np.stack([edges[..., 0].min(0), edges[..., 1].max(0)], 1)

    @cached_property
    def cell_size(self) -> float:
        return float(np.ptp(self.extent, axis=1).max() or 1.0) / (_LATTICE - 1)

    @cached_property
    def guards(self) -> Guards:
        sensed = np.zeros((_LATTICE, _LATTICE, len(self.spec.variables)))
        sensed[..., :2] = self.extent[:, 0] + self.cell_size * np.indices(sensed.shape[:2]).T
        features = self.features_at(sensed.reshape(_LATTICE**2, -1)).reshape(-1, _LATTICE, _LATTICE)
        return Guards(
            self.machine,
            self.names.labels,
            self._conditions,
            self.labeller,
            features,
            self.cell_size,
        )

    def gossip_for(self, agents: int) -> tuple[Channel, Confirming]:
        gossip, (width, height) = self.spec.gossip, np.ptp(self.extent, axis=1)
        with self.source.locating():
            gossip.require_fit(agents, shared_machine=True)
            channel = compile_channel(gossip, agents, width=1, height=1)
            return channel, compile_confirming(gossip, channel, agents, agents > 1, (width, height))

    def __reduce__(self) -> tuple[Any, ...]:
        return MaplessTask, (self.spec, self.source)


def checked_reading(reading: Any, variables: Sequence[str], what: str) -> Array:
    with suppress(TypeError, ValueError):
        values = np.array(reading, float)
        if values.shape == (len(variables),) and np.isfinite(values).all():
            return values
    raise InputError(
        f"{what} must be {len(variables)} finite numbers ({', '.join(variables)}), "
        f"but is {shorten(reading)}"
    )
