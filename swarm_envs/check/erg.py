"""Whether a task's `erg` section fits its machine and map."""

from collections.abc import Iterator

from swarm_envs.task.task import Task


def erg_problems(task: Task) -> Iterator[str]:
    if not task.erg:
        yield f"{task.name} has no `erg` section"
        return
    machine, grid = task.rules.machine, task.grid
    after = task.body.target(0)[grid.free.ravel()]
    if task.spec.shaping or ((after != 0) & ~machine.final[after]).any():
        yield (
            "an extended reachability goal needs a reward that depends on the cell alone: "
            "one running machine state and no shaping"
        )
    elif (task.success[after] != task.erg.goal[grid.free.ravel()]).any():
        yield "erg.goal must hold on just the cells where the machine reaches success"
    lawful = (task.erg.preserved | task.erg.goal)[grid.step_to] & grid.available
    for start in grid.starts[~lawful[grid.starts].any(1)][:1]:
        x, y = grid.xy(start)
        yield f"no safe plan exists: every move from [{x}, {y}] breaks erg.preserve"
