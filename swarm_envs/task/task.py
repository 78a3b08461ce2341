"""A task: its validated description, and the arrays compiled from it."""

import hashlib
import math
from functools import cached_property
from typing import Any

import numpy as np

from swarm_envs import limits
from swarm_envs.core.routes import UNREACHABLE
from swarm_envs.core.types import Arena, Array, Rules
from swarm_envs.documents import Document, Key
from swarm_envs.errors import InputError, KeyedError
from swarm_envs.gossip.channel import compile_channel
from swarm_envs.machine.expressions import parse
from swarm_envs.machine.reward_machine import RewardMachine
from swarm_envs.task import routes
from swarm_envs.task.grid import build_grid
from swarm_envs.task.labelling import cell_labels, compile_labeller
from swarm_envs.task.logic import compile_machine
from swarm_envs.task.names import Names
from swarm_envs.task.spec import TaskSpec
from swarm_envs.task.view import compile_view, layout


class Task:
    """Read-only once built, so environments may share one. `load_task` makes them."""

    def __init__(self, spec: TaskSpec, source: Document | None = None) -> None:
        self.spec = spec
        self.name = spec.name or "task"
        self.source = source or Document(self.name, None)
        self.agents = spec.agents
        by_default = spec.max_cycles if isinstance(spec.map, str) else 5 * spec.map.size
        self.deadline = min(spec.deadline or by_default, spec.max_cycles)
        self.grid = grid = build_grid(spec)
        self.machine = RewardMachine.from_spec(spec.machine)
        self.states = self.machine.states
        if len(self.states) * grid.cells > limits.STATES_TIMES_CELLS:
            problem = f"states times cells is over the limit of {limits.STATES_TIMES_CELLS:,}"
            raise KeyedError(("machine",), problem)
        self.success = np.isin(self.states, self.machine.success)
        self.names = Names(spec, grid)
        self.labels = tuple(self.names.labels)
        formulas = list(self.names.labels.values())
        labeller, self.features = compile_labeller(formulas, grid, spec.gossip.margin)
        machine, self.edge_positions = compile_machine(self.machine, self.labels)
        stuck = math.floor(spec.stuck * spec.agents + 0.5)
        cell_label = cell_labels(labeller._replace(margin=0.0))
        self.body_edges = routes.body_edges(machine, cell_label)
        self._compiled_machine = machine
        self.can_drift = bool(spec.slip or spec.noise or stuck or np.ptp(grid.starts))
        self.moves_as_one = spec.agents == 1 or (not self.can_drift and self._one_body_can_finish())
        self.rules = Rules(
            Arena(grid.step_to, grid.starts, grid.draws_starts, spec.slip, spec.noise, stuck),
            labeller,
            machine,
            compile_channel(spec, grid, self.moves_as_one),
            spec.scope == "agent",
            spec.scope == "agent" or (spec.agents == 1 and not (spec.noise or spec.gossip.margin)),
            cell_label,
            spec.max_cycles,
            np.empty((0, 0)),
            1.0,
        )
        if spec.shaping:
            steps = routes.steps_to_success(machine, self.believed_edges, self.success, grid)
            if steps[0].max() == UNREACHABLE:
                raise KeyedError(("shaping",), "needs a route to success for a swarm in one body")
            potential = routes.potential(steps, machine.final, spec.shaping.scale)
            self.rules = self.rules._replace(potential=potential, shaping_gamma=spec.shaping.gamma)
        if spec.erg:
            self.goal = self._cells_where(spec.erg.goal, ("erg", "goal"))
            self.preserved = self._cells_where(spec.erg.preserve, ("erg", "preserve"))
        self.observation_parts = layout(spec, len(self.states), labeller)
        self.observation_size = max(part.stop for part in self.observation_parts.values())
        self.view = compile_view(self.observation_parts, labeller)

    def _cells_where(self, expression: str, key: Key) -> Array:
        formula = self.names.resolve(parse(expression), key)
        holds: Array = cell_labels(compile_labeller([formula], self.grid, 0.0)[0]) == 1
        return holds & self.grid.free.ravel()

    def _one_body_can_finish(self) -> bool:
        """Whether it can succeed in time or, where nothing is a success, take every paid edge."""
        if self.success.any():
            return self.shortest_steps is not None and self.shortest_steps <= self.deadline
        return routes.takes_every_paid_edge(self._compiled_machine, self.body_edges, self.grid)

    @cached_property
    def believed_edges(self) -> routes.BodyEdges:
        """The same as the agents see it, with the margin."""
        if self.rules.own_machines or not self.spec.gossip.margin:
            return self.body_edges
        return routes.body_edges(self.rules.machine, cell_labels(self.rules.labeller))

    @cached_property
    def steps_to_success(self) -> Array:
        return routes.steps_to_success(
            self._compiled_machine, self.body_edges, self.success, self.grid
        )

    @property
    def shortest_steps(self) -> int | None:
        """Fewest steps to success as one body without slip, from the worst start cell."""
        steps = self.steps_to_success[0, self.grid.starts]
        return None if UNREACHABLE in steps else int(steps.max())

    def variant(self, other: "Task") -> "Task":
        """`other`, if a policy for this task also makes sense there."""
        if other._fingerprint != self._fingerprint:
            raise InputError(
                f"the policy is for another task: it was trained on {self.name}, and the map, "
                f"moves, propositions or machine of {other.name} differ from that"
            )
        return other

    @cached_property
    def _fingerprint(self) -> str:
        """Equal for tasks in which a cell, a state and a move mean the same."""
        digest = hashlib.sha256(repr((self.grid.free.shape, self.spec.scope)).encode())
        labeller, machine = self.rules.labeller, self.rules.machine
        conditions = labeller.features, labeller.conditions, labeller.terms, labeller.zone_sums
        logic = *labeller.propositions[:2], *machine.edges[:2], machine.target, self.success
        for array in (self.grid.step_to, *conditions, *logic):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def to_dict(self) -> dict[str, Any]:
        """The whole task as plain data that `load_task` accepts."""
        return self.spec.model_dump(mode="json")

    def __reduce__(self) -> tuple[Any, ...]:
        return Task, (self.spec,)

    def __repr__(self) -> str:
        return f"<Task {self.name}: {self.agents} agents, {self.grid.width}x{self.grid.height}>"
