"""The one reset and the one step that every interface and every learner runs."""

from swarm_envs.core.decisions import decide
from swarm_envs.core.gossip import (
    average_estimates,
    confirm_and_spread,
    count_doubt,
    draw_meetings,
    track_own_move,
)
from swarm_envs.core.jit import rule
from swarm_envs.core.moments import measure, read_labels
from swarm_envs.core.movement import move, place, sense
from swarm_envs.core.types import Array, Machine, Rules, World


@rule
def world_at(worlds: World, index: int) -> World:
    return World(
        worlds.stream[index],
        worlds.status[index],
        worlds.cell[index],
        worlds.sensed[index],
        worlds.sensed_before[index],
        worlds.stuck[index],
        worlds.estimates[index],
        worlds.label[index],
        worlds.history[index],
        worlds.belief[index],
        worlds.edge[index],
        worlds.streak[index],
        worlds.version[index],
        worlds.doubt[index],
        worlds.moments[index],
        worlds.true_label[index],
        worlds.reward[index],
        worlds.terminated[index],
        worlds.truncated[index],
        worlds.pairs[index],
        worlds.by_cell[index],
        worlds.row_first[index],
    )


@rule
def advance(rules: Rules, world: World, actions: Array) -> None:
    """Take a step or, once the episode is over, start the next and ignore the actions."""
    status, starting = world.status[0], world.status[0].running == 0
    shaped = len(rules.potential) > 0
    if starting:
        place(rules.arena, world)
    else:
        _add_potential(rules, world, 0.0, -1.0)  # before gossip can change a belief
        draw_meetings(rules.channel, world)
        average_estimates(world)
        if rules.channel.confirm:
            confirm_and_spread(rules.channel, rules.machine, world)
        move(rules.arena, world, actions)
    sense(rules.arena, world)
    if starting:
        _begin(rules.labeller.features, world)
    track_own_move(rules.labeller.features, world)
    _label(rules, world)
    if starting:
        return
    _advance_beliefs(rules.machine, world, rules.channel.confirm > 0)
    if rules.channel.patience:
        count_doubt(rules.machine, world)
    if rules.own_machines:
        _pay_each(rules.machine, world, shaped)
    else:
        _advance_true_machine(rules.machine, world, shaped)
    _add_potential(rules, world, 1.0, rules.shaping_gamma)
    status.time += 1
    if status.time >= rules.max_cycles:
        status.running = 0
        for agent in range(len(world.cell)):
            world.truncated[agent] = not world.terminated[agent]


@rule
def _begin(features: Array, world: World) -> None:
    status = world.status[0]
    status.time = status.state = status.meetings = 0
    status.running, status.paid = len(world.cell), 0.0
    for agent in range(len(world.cell)):
        world.sensed_before[agent] = world.sensed[agent]
        world.history[agent] = world.belief[agent] = world.edge[agent] = 0
        world.streak[agent] = world.version[agent] = world.doubt[agent] = 0
        world.terminated[agent] = world.truncated[agent] = False
        world.reward[agent] = 0.0
        for feature in range(len(features)):
            world.estimates[feature, agent] = features[feature, world.sensed[agent]]


@rule
def _label(rules: Rules, world: World) -> None:
    measure(rules.labeller, world.cell, world.moments)
    if rules.labels_by_cell:
        for agent in range(len(world.cell)):
            world.label[agent] = rules.cell_label[world.cell[agent]]
        world.true_label[0] = world.label[0]
    else:
        read_labels(rules.labeller, world.moments, True, world.true_label)
        read_labels(rules.labeller, world.estimates, False, world.label)


@rule
def _advance_beliefs(machine: Machine, world: World, confirming: bool) -> None:
    """Equation 11. With confirming on, a label only proposes the next state."""
    for agent in range(len(world.cell)):
        world.history[agent] |= world.label[agent]
    for agent in range(len(world.cell)):
        edge = decide(machine.edges, world.belief[agent], world.label[agent])
        if not confirming:
            world.belief[agent] = machine.target[edge]
        elif machine.target[edge] != machine.target[world.edge[agent]]:
            world.streak[agent] = 0
        world.edge[agent] = edge


@rule
def _advance_true_machine(machine: Machine, world: World, shaped: bool) -> None:
    status = world.status[0]
    edge = decide(machine.edges, status.state, world.true_label[0])
    status.state, status.paid = machine.target[edge], machine.reward[edge]
    paid = status.paid
    for agent in range(len(world.cell)):
        world.reward[agent] = paid + world.reward[agent] if shaped else paid
    if machine.final[status.state]:
        status.running = 0
        for agent in range(len(world.cell)):
            world.terminated[agent] = True


@rule
def _pay_each(machine: Machine, world: World, shaped: bool) -> None:
    paid, running = 0.0, 0
    for agent in range(len(world.cell)):
        reward = machine.reward[world.edge[agent]]
        world.reward[agent] = reward + world.reward[agent] if shaped else reward
        world.terminated[agent] = machine.final[world.belief[agent]]
        paid += reward
        running += not world.terminated[agent]
    world.status[0].paid, world.status[0].running = paid / len(world.cell), running


@rule
def _add_potential(rules: Rules, world: World, keep: float, weight: float) -> None:
    """Rewards become `keep * reward + weight * Φ`. Two calls make the shaping γΦ' - Φ."""
    if len(rules.potential):
        for agent in range(len(world.cell)):
            # From the agent's own view, so that shaping tells it nothing of the true state.
            potential = rules.potential[world.belief[agent], world.sensed[agent]]
            potential = 0.0 if world.terminated[agent] else potential
            world.reward[agent] = keep * world.reward[agent] + weight * potential
