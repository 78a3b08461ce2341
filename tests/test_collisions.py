from itertools import product

import numpy as np
import pytest
from helpers import MOVES, case, open_room, positions, sequence
from typer.testing import CliRunner

import swarm_envs
from swarm_envs import InputError, load_task
from swarm_envs.check.diagnosis import check
from swarm_envs.task.importing import import_scenario
from trainers import evaluate, load_policy, make_learner
from trainers.cli import app
from trainers.evaluation.scores import score


def plain_outcomes(cells, wanted):
    """Every result that the rule allows: one for each choice of winners."""
    claims = {}
    for agent, there in wanted.items():
        claims.setdefault(there, []).append(agent)
    for winners in product(*claims.values()):
        moving = {a for a in winners if wanted[a] != cells[a]}
        moving -= {
            a for a in cells for b in cells if (wanted[a], wanted[b]) == (cells[b], cells[a])
        }
        while stopped := {
            a for a in moving if wanted[a] in {cells[b] for b in cells.keys() - moving}
        }:
            moving -= stopped
        yield {a: wanted[a] if a in moving else cells[a] for a in cells}


def places(env):
    return dict(enumerate(zip(*(axis.tolist() for axis in positions(env)), strict=True)))


@pytest.mark.parametrize("scope", ["swarm", "agent"])
def test_the_rule_and_the_neighbours_match_a_plain_version(scope):
    random, floor = (
        np.random.default_rng(0),
        {(x, y) for x in range(4) for y in range(3)} - {(3, 2)},
    )
    task = {"map": "....\n...g\n...#", "machine": sequence("g" if scope == "agent" else "false")}
    env = swarm_envs.parallel_env(
        task, agents=8, collisions=True, scope=scope, stuck=0.2, observe="neighbours", max_cycles=20
    )
    for seed in range(30):
        env.reset(seed=seed)
        assert len(set(places(env).values())) == 8
        while env.agents:
            live, stuck = [int(name[6:]) for name in env.agents], env.worlds.arrays.bodies.stuck[0]
            before, moves = {a: places(env)[a] for a in live}, random.integers(5, size=8)
            wanted = {a: tuple(np.add(before[a], MOVES[moves[a]]).tolist()) for a in live}
            wanted = {a: c if c in floor and not stuck[a] else before[a] for a, c in wanted.items()}
            seen, _, ended, *_ = env.step({f"agent_{a}": moves[a] for a in live})
            after = {a: places(env)[a] for a in live}
            assert after in plain_outcomes(before, wanted)
            standing = {after[a] for a in live if not ended[f"agent_{a}"]}
            for a, (x, y) in after.items():
                beside = [(x + dx, y + dy) in standing for dx, dy in MOVES[:4]]
                assert seen[f"agent_{a}"].tolist() == [*beside, after[a] != wanted[a]]


def test_a_contested_cell_favours_no_one():
    starts = [[1, 2], [1, 0], [2, 1], [0, 1]]
    env = swarm_envs.vector_env(open_room(3, 3, agents=4, collisions=True, starts=starts), 4000)
    env.reset(seed=0)
    env.step(np.tile(np.arange(4), (4000, 1)))
    assert (env.worlds.arrays.bodies.cell == 4).mean(0) == pytest.approx([0.25] * 4, abs=0.025)


def test_starts_are_distinct_and_even_and_slip_stacks_no_one():
    env = swarm_envs.vector_env(open_room(3, 2, agents=4, collisions=True, slip=0.5), 3000)
    env.reset(seed=0)
    cells = env.worlds.arrays.bodies.cell
    for agent in range(4):
        assert np.bincount(cells[:, agent]) / 3000 == pytest.approx([1 / 6] * 6, abs=0.025)
    for _ in range(10):
        assert (np.diff(np.sort(cells), axis=1) > 0).all()
        env.step(np.zeros((3000, 4), int))


def test_too_few_start_cells_are_refused():
    with pytest.raises(InputError, match=r"50 agents needs a start cell of its own.*there are 1;"):
        load_task("PickupDelivery-v0", collisions=True)


def test_check_names_a_guard_that_is_too_tight_for_solid_agents():
    task = {"map": "aa....\naa....", "collisions": True, "machine": sequence("share(a) > 0.7")}
    assert not check(load_task(task, agents=5))["warnings"]
    [warning] = check(load_task(task, agents=8))["warnings"]
    assert "with 8 agents on a cell each, the best misses share(a) > 0.7" in warning


def trained(task, steps=3000):
    learner = make_learner(task)
    learner.advance(steps)
    return learner


@pytest.mark.parametrize("task", ["Shapes-v0", case("rooms"), case("crossing")])
def test_solid_swarms_get_there(task):
    assert evaluate(trained(task).policy())["success_rate"] >= 0.95


def test_contests_alone_make_every_episode_count():
    task = load_task(case("crossing"), starts=[[x, y] for x in (1, 2, 3) for y in range(4)])
    policy = trained(task).policy()
    assert evaluate(policy, 50)["mean_steps"] == score(policy, 50, 0)["mean_steps"]
    assert score(policy, 50, 0)["mean_steps"] != score(policy, 1, 0)["mean_steps"]


def test_a_crowd_is_not_taken_for_walls_or_slip():
    learner = trained(open_room(6, 5, agents=22, collisions=True))
    np.testing.assert_array_equal(learner.terrain().step_to, learner.task.grid.step_to)
    assert learner.terrain().slip == 0


def test_a_team_robots_and_a_saved_policy_agree():
    task = load_task("Shapes-v0", gossip={"graph": "proximity", "exchanges": "agents*3"})
    trained(task).policy().save("crowd.npz")
    policy, env = load_policy("crowd.npz"), swarm_envs.parallel_env(task)
    twin = swarm_envs.parallel_env(task)  # shows each step's meetings in advance
    team, robots = policy.team(env), [policy.robot(rank) for rank in range(task.agents)]
    seen, _ = env.reset(seed=1)
    twin.reset(seed=1)
    with pytest.raises(InputError, match="team"):
        policy.act(seen)
    touch = task.observation_parts["neighbours"]
    for rank, robot in enumerate(robots):
        robot.reset(places(env)[rank], seen[f"agent_{rank}"][touch])
    moves = team.act(seen)
    twin.step(moves)
    held = twin.worlds.arrays
    for one, other in held.pairs[0, : held.status["meetings"][0, 0]]:
        mine, theirs = robots[one].message(), robots[other].message()
        robots[one].receive(theirs)
        robots[other].receive(mine)
    assert [robot.act() for robot in robots] == list(moves.values())
    while env.agents:
        seen, *_ = env.step(moves)
        moves = team.act(seen)
    assert env.worlds.succeeded().all()


MAP = "type octile\nheight 3\nwidth 4\nmap\n..@.\n.GS.\nT...\n"
SCENARIO = "version 1\n0\tm.map\t4\t3\t0\t0\t3\t0\t4.4\n0\tm.map\t4\t3\t1\t0\t3\t2\t3.4\n"


@pytest.mark.parametrize(
    "save", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n") + "\r\n"]
)
def test_movingai_files_become_a_task_of_filling_goals(tmp_path, save):
    (tmp_path / "m.map").write_bytes(save(MAP).encode())
    (tmp_path / "m.scen").write_bytes(save(SCENARIO).encode())
    command = ["import", f"{tmp_path}/m.map", "--scen", f"{tmp_path}/m.scen", "-o", "task.yaml"]
    assert CliRunner().invoke(app, command).exit_code == 0
    task = load_task("task.yaml")
    assert (task.spec.map, task.spec.starts) == ("..#g\n....\n#..g\n", ((0, 0), (1, 0)))
    assert evaluate(trained(task, 500).policy())["success_rate"] == 1


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("height 3", "height 4", "has 3 rows"),
        (".GS.", ".G?.", r"m.map:6: '\?'"),
        ("\t3\t0\t4.4", "\t2\t0\t4.4", r"m.scen:2: \[2, 0\] is a wall"),
        ("\t3\t2\t3.4", "\t3\t0\t3.4", "m.scen:3: line 2 has the same goal"),
        ("\t4\t3\t1", "\t9\t3\t1", "a map of 9 by 3"),
        ("\t4.4", "", "m.scen:2: a row is"),
    ],
)
def test_bad_movingai_files_name_the_line(tmp_path, old, new, problem):
    (tmp_path / "m.map").write_text(MAP.replace(old, new))
    (tmp_path / "m.scen").write_text(SCENARIO.replace(old, new))
    with pytest.raises(InputError, match=problem):
        import_scenario(tmp_path / "m.map", tmp_path / "m.scen", {})
