"""Observations: only what each agent could know, scaled to [0, 1]."""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.bodies.collisions import EMPTY, agent_beside, clear_occupied, mark_occupied
from swarm_envs.core.consensus.types import Consensus
from swarm_envs.core.jit import rule
from swarm_envs.core.world import Rules, World

ABSENT = -1


class View(NamedTuple):
    """Where each part of an observation starts, or `ABSENT`, and what it is made from."""

    position: int
    machine_state: int
    labels: int
    label_history: int
    estimates: int
    neighbour_labels: int
    rank: int
    neighbours: int
    coordinates: Array  # [cell, axis] in [0, 1]
    ranges: Array  # [feature, (lowest, 1 / span)]


@rule
def _write_bits(row: Array, start: int, bits: int, count: int) -> None:
    for bit in range(count):
        row[start + bit] = (bits >> bit) & 1


@rule
def observe_beliefs(view: View, labels: int, agents: Consensus, out: Array) -> None:
    """Clear `out[agent]`, and fill the parts that need no grid. `labels` is how many there are."""
    flat, count = out.flat, len(agents.belief)
    for index in range(out.size):
        flat[index] = 0
    if view.machine_state != ABSENT:
        for agent in range(count):
            out[agent, np.uint32(view.machine_state + agents.belief[agent])] = 1
    if view.labels != ABSENT:
        for agent in range(count):
            _write_bits(out[agent], view.labels, agents.label[agent], labels)
    if view.label_history != ABSENT:
        for agent in range(count):
            _write_bits(out[agent], view.label_history, agents.history[agent], labels)
    if view.rank != ABSENT:
        for agent in range(count):
            out[agent, view.rank] = agent / count


@rule
def observe(rules: Rules, view: View, world: World, out: Array) -> None:
    """Fill `out[agent]`."""
    agents, labels = len(world.bodies.cell), len(rules.labeller.propositions.entry)
    observe_beliefs(view, labels, world.consensus, out)
    if view.position != ABSENT:
        for agent in range(agents):
            place = view.coordinates[world.bodies.sensed[agent]]
            out[agent, view.position], out[agent, view.position + 1] = place[0], place[1]
    if view.estimates != ABSENT:
        for feature in range(len(view.ranges)):
            lowest, scale = view.ranges[feature, 0], view.ranges[feature, 1]
            for agent in range(agents):
                scaled = (world.consensus.estimates[feature, agent] - lowest) * scale
                out[agent, view.estimates + feature] = min(max(scaled, 0.0), 1.0)
    if view.neighbour_labels != ABSENT:
        for agent in range(agents):
            for move in range(4):
                label = rules.cell_label[rules.arena.step_to[world.bodies.sensed[agent], move]]
                _write_bits(out[agent], view.neighbour_labels + move * labels, label, labels)
    if view.neighbours != ABSENT:
        mark_occupied(world.bodies, world.terminated)
        for agent in range(agents):
            for direction in range(4):
                other = agent_beside(rules.arena, world.bodies, agent, direction)
                out[agent, view.neighbours + direction] = other != EMPTY
            out[agent, view.neighbours + 4] = world.bodies.blocked[agent]
        clear_occupied(world.bodies)
