"""What a run's result says of an ERG controller. It may read the true map: no learner sees it."""

from collections.abc import Sequence

from swarm_envs.core.arrays import Array
from swarm_envs.task.task import Task
from trainers.erg.optimality import Judge
from trainers.erg.plans import Outcome


def safe_chances(task: Task, outcomes: Sequence[Outcome]) -> list[Array]:
    """For each agent, its chance of arriving safely from each of its starts."""
    return [
        outcomes[min(agent, len(outcomes) - 1)].probability[_starts_of(task, agent)]
        for agent in range(task.agents)
    ]


def is_optimal(
    task: Task, gamma: float, outcomes: Sequence[Outcome], avoided: Sequence[Array]
) -> bool:
    """`avoided[table]` are the cells that its owners keep out of."""
    judge, shared = Judge(task, gamma), len(outcomes) == 1
    return all(
        judge.is_optimal(
            outcome.actions, task.grid.starts if shared else _starts_of(task, table), avoided[table]
        )
        for table, outcome in enumerate(outcomes)
    )


def _starts_of(task: Task, agent: int) -> Array:
    starts = task.grid.starts
    return starts if task.grid.draws_starts else starts[[agent % len(starts)]]
