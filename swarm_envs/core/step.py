"""The one reset and the one step that every interface and every learner runs."""

from swarm_envs.core.arrays import Array
from swarm_envs.core.bodies.collisions import resolve_solid
from swarm_envs.core.bodies.movement import place, propose, resolve, sense
from swarm_envs.core.bodies.types import Bodies
from swarm_envs.core.consensus.beliefs import follow_labels, meet, start_beliefs
from swarm_envs.core.consensus.estimates import add_own_change, start_estimates
from swarm_envs.core.consensus.moments import label_conditions, measure, read_labels
from swarm_envs.core.consensus.types import Machine, Readings
from swarm_envs.core.decisions import decide
from swarm_envs.core.jit import rule
from swarm_envs.core.meetings import draw_meetings
from swarm_envs.core.world import Rules, Shaping, World


@rule
def advance(rules: Rules, world: World, actions: Array) -> None:
    """Take a step or, once the episode is over, start the next and ignore the actions."""
    stepping = world.status[0].running > 0
    if stepping:
        _meet_and_move(rules, world, actions)
    else:
        _start(rules, world)
    _label(rules, world, stepping)  # called once, as each call is compiled anew
    if stepping:
        _judge(rules, world)


@rule
def _start(rules: Rules, world: World) -> None:
    bodies, status = world.bodies, world.status[0]
    status.time = status.state = status.meetings = 0
    status.running, status.paid = len(bodies.cell), 0.0
    place(rules.arena, bodies, world.stream)
    sense(rules.arena, bodies, world.stream)
    for agent in range(len(bodies.cell)):
        bodies.sensed_before[agent] = bodies.sensed[agent]
        world.terminated[agent] = world.truncated[agent] = False
        world.reward[agent] = 0.0
    start_estimates(_readings(rules, bodies), world.consensus.estimates)
    start_beliefs(world.consensus)


@rule
def _meet_and_move(rules: Rules, world: World, actions: Array) -> None:
    bodies, consensus = world.bodies, world.consensus
    if rules.shaping.on:
        _note_potential(rules.shaping, world)

    world.status[0].meetings = draw_meetings(rules.channel, world)
    pairs = world.pairs[: world.status[0].meetings]
    meet(rules.confirming, rules.machine, pairs, consensus)

    propose(rules.arena, bodies, world.stream, actions)
    if rules.arena.solid:
        resolve_solid(bodies, world.stream, world.terminated)
    else:
        resolve(bodies, world.terminated)
    sense(rules.arena, bodies, world.stream)
    add_own_change(_readings(rules, bodies), consensus.estimates)


@rule
def _judge(rules: Rules, world: World) -> None:
    follow_labels(rules.confirming, rules.machine, world.consensus)
    if rules.own_machines:
        _pay_each(rules.machine, world)
    else:
        _pay_team(rules.machine, world)
    if rules.shaping.on:
        _add_shaping(rules.shaping, world)
    _count_time(rules.max_cycles, world)


@rule
def _readings(rules: Rules, bodies: Bodies) -> Readings:
    return Readings(rules.features, bodies.sensed, bodies.sensed_before)


@rule
def _label(rules: Rules, world: World, stepped: bool) -> None:
    cells, labels, held = world.bodies.cell, world.consensus.label, world.consensus.held
    measure(rules.labeller, rules.features, cells, world.moments)
    if rules.labels_by_cell:
        by_cell = rules.cell_conditions if len(held) else rules.cell_label
        for agent in range(len(cells)):
            labels[agent] = by_cell[cells[agent]]
        if len(held):
            label_conditions(rules.labeller, labels, held, stepped)
        world.true_label[0] = labels[0]
    else:
        read_labels(rules.labeller, world.moments, True, world.true_label, world.true_held, stepped)
        read_labels(rules.labeller, world.consensus.estimates, False, labels, held, stepped)


@rule
def _pay_team(machine: Machine, world: World) -> None:
    status = world.status[0]
    edge = decide(machine.edges, status.state, world.true_label[0])
    status.state, status.paid = machine.target[edge], machine.reward[edge]
    paid = status.paid
    for agent in range(len(world.reward)):
        world.reward[agent] = paid
    if machine.final[status.state]:
        status.running = 0
        for agent in range(len(world.reward)):
            world.terminated[agent] = True


@rule
def _pay_each(machine: Machine, world: World) -> None:
    paid, running, agents = 0.0, 0, len(world.reward)
    for agent in range(agents):
        world.reward[agent] = machine.reward[world.consensus.edge[agent]]
        world.terminated[agent] = machine.final[world.consensus.belief[agent]]
        paid += world.reward[agent]
        running += not world.terminated[agent]
    world.status[0].paid, world.status[0].running = paid / agents, running


@rule
def _potential(shaping: Shaping, world: World, agent: int) -> float:
    """From the agent's own view, so that shaping tells it nothing of the true state."""
    state, cell = world.consensus.belief[agent], world.bodies.sensed[agent]
    potential = shaping.potential[shaping.role[agent], state, cell]
    return 0.0 if world.terminated[agent] else potential


@rule
def _note_potential(shaping: Shaping, world: World) -> None:
    for agent in range(len(world.reward)):
        world.potential_before[agent] = _potential(shaping, world, agent)


@rule
def _add_shaping(shaping: Shaping, world: World) -> None:
    for agent in range(len(world.reward)):
        after, before = _potential(shaping, world, agent), world.potential_before[agent]
        world.reward[agent] += shaping.gamma * after - before


@rule
def _count_time(max_cycles: int, world: World) -> None:
    status = world.status[0]
    status.time += 1
    if status.time >= max_cycles:
        status.running = 0
        for agent in range(len(world.reward)):
            world.truncated[agent] = not world.terminated[agent]
