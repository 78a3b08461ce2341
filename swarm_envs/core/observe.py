"""Observations: only what each agent could know, scaled to [0, 1]."""

import numpy as np

from swarm_envs.core.jit import rule
from swarm_envs.core.types import Array, Rules, View, World


@rule
def _write_bits(row: Array, start: int, bits: int, count: int) -> None:
    for bit in range(count):
        row[start + bit] = (bits >> bit) & 1


@rule
def observe(rules: Rules, view: View, world: World, out: Array) -> None:
    """Fill `out[agent]`."""
    agents, labels = len(world.cell), len(rules.labeller.propositions.entry)
    flat = out.flat
    for index in range(out.size):
        flat[index] = 0
    if view.position >= 0:
        for agent in range(agents):
            place = view.coordinates[world.sensed[agent]]
            out[agent, view.position], out[agent, view.position + 1] = place[0], place[1]
    if view.machine_state >= 0:
        for agent in range(agents):
            out[agent, np.uint32(view.machine_state + world.belief[agent])] = 1
    if view.labels >= 0:
        for agent in range(agents):
            _write_bits(out[agent], view.labels, world.label[agent], labels)
    if view.label_history >= 0:
        for agent in range(agents):
            _write_bits(out[agent], view.label_history, world.history[agent], labels)
    if view.estimates >= 0:
        for feature in range(len(view.ranges)):
            lowest, scale = view.ranges[feature, 0], view.ranges[feature, 1]
            for agent in range(agents):
                scaled = (world.estimates[feature, agent] - lowest) * scale
                out[agent, view.estimates + feature] = min(max(scaled, 0.0), 1.0)
    if view.neighbour_labels >= 0:
        for agent in range(agents):
            for move in range(4):
                label = rules.cell_label[rules.arena.step_to[world.sensed[agent], move]]
                _write_bits(out[agent], view.neighbour_labels + move * labels, label, labels)
