"""What the ERG controllers need of a task."""

from collections.abc import Iterator

from swarm_envs.task.task import Task


def erg_problems(task: Task) -> Iterator[str]:
    if not task.spec.erg:
        yield f"{task.name} has no `erg` section, which the ERG controllers need"
        return
    machine, (kind, edges), grid = task.rules.machine, task.body_edges, task.grid
    after = machine.target[edges[0]][kind][grid.free.ravel()]
    if task.spec.shaping or ((after != 0) & ~machine.final[after]).any():
        yield (
            "the ERG controllers need a reward that depends on the cell alone: one running "
            "machine state and no shaping; q, sarsa and dyna-q take any machine"
        )
    elif (task.success[after] != task.goal[grid.free.ravel()]).any():
        yield "erg.goal must hold on just the cells where the machine reaches success"
    lawful = (task.preserved | task.goal)[grid.step_to] & grid.available
    for start in grid.starts[~lawful[grid.starts].any(1)][:1]:
        x, y = grid.xy(start)
        yield f"no safe plan exists: every move from [{x}, {y}] breaks erg.preserve"
