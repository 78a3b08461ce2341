"""How planners weigh time, rewards and failure against each other."""

from swarm_envs.formations.guards import Guards

_LONGEST_HORIZON = 200  # steps over which rewards are weighed, in a task that never ends


def usual_discount(guards: Guards, deadline: int) -> float:
    return 1 - 1 / min(deadline + 1, _LONGEST_HORIZON) if guards.endless else 1.0


def _reward_sizes(guards: Guards) -> list[float]:
    return [abs(edge.reward) for edge in guards.machine.spec.edges if edge.reward] or [1.0]


def failure_cost(guards: Guards, deadline: int) -> float:
    """More than the penalties of a whole episode, so that success comes first."""
    return 10 * max(_reward_sizes(guards)) * min(deadline, 10_000)


def step_prices(guards: Guards, deadline: int) -> tuple[float, float]:
    """What a planner charges for a step: too little to outweigh a reward, and enough to."""
    if guards.endless:
        return 0.0, 0.0  # the discount does that
    return min(_reward_sizes(guards)) / min(deadline + 1, 10_000), 10 * max(_reward_sizes(guards))
