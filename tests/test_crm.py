import numpy as np
import pytest
from helpers import sequence

from swarm_envs import InputError, load_task
from trainers import evaluate, make_learner, train
from trainers.experiments.comparison import run_trial, summary
from trainers.experiments.reproduction import plan
from trainers.experiments.reproduction.measuring import trained
from trainers.experiments.reproduction.random_tasks import random_task

SCATTERED = {"slip": 0.1, "gossip": {"exchanges": "agents/2"}, "deadline": 100}
ROOM = "a.........b\n...........\n...........\n.....c.....\n...........\n...........\nd.........."


def success(task, steps=3000):
    return evaluate(trained(task, "swarm-crm", 0, steps).policy())["success_rate"]


@pytest.mark.parametrize(
    ("name", "tables", "budget"),
    [
        ("PickupDelivery-v0", "shared", 200),
        *((name, "shared", 300) for name in ("SearchRescue-v0", "Shuttle-v0", *plan.SCATTERED)),
        *((name, "agent", 2500) for name in plan.SCATTERED),
    ],
)
def test_it_solves_the_built_in_tasks(name, tables, budget):
    trials = [
        run_trial(load_task(name), ("swarm-crm", {"tables": tables}), seed, 4000)
        for seed in range(3)
    ]
    assert summary(trials)["steps_to_solve"] <= budget


def test_it_solves_random_scattered_tasks():
    assert sum(success(random_task(seed), 5000) >= 0.95 for seed in range(20)) >= 19


@pytest.mark.parametrize("fault", plan.FAULTS)
def test_it_withstands_faults(fault):
    assert success(load_task(plan.SCATTERED[0], **plan.FAULTS[fault])) >= 0.95


def test_a_shared_table_carries_over_to_5000_agents():
    policy = trained(plan.SCATTERED[0], "swarm-crm", 0, 3000).policy()
    assert evaluate(policy.on(agents=5000), 20)["success_rate"] >= 0.95
    with pytest.raises(InputError, match="only a shared table"):
        trained(plan.SCATTERED[0], "swarm-crm", 0, 10, tables="agent").policy().on(agents=60)


def test_it_takes_one_branch_where_a_split_swarm_would_take_none():
    edges = [
        {"from": "start", "when": "near(a, 1.5)", "to": "left"},
        {"from": "start", "when": "near(b, 1.5)", "to": "right"},
        {"from": ["left", "right"], "when": "share(d) > 0.7", "to": "done", "reward": 1},
    ]
    assert (
        success(
            {
                "map": ROOM,
                "machine": {"start": "start", "success": "done", "edges": edges},
                **SCATTERED,
            }
        )
        >= 0.95
    )


def test_it_keeps_going_round_a_cycle():
    edges = [
        {"from": "out", "when": "near(a, 1.5)", "to": "back"},
        {"from": "back", "when": "near(b, 1.5)", "to": "out", "reward": 1},
    ]
    task = {"map": ROOM, "machine": {"start": "out", "edges": edges}, **SCATTERED, "deadline": 300}
    assert evaluate(trained(task, "swarm-crm", 0, 3000).policy())["mean_return"] >= 5


def test_one_agents_values_reach_the_closed_form_in_every_machine_state():
    learner = trained(
        {"map": "aS..b", "agents": 1, "machine": sequence("b", "a")}, "swarm-crm", 0, 500
    )
    values = learner.policy().values[0].max(2)
    np.testing.assert_allclose(values[1, 1:], 0.9 ** np.arange(4))
    np.testing.assert_allclose(values[0, :4], 0.9 ** np.array([7, 6, 5, 4]))


@pytest.mark.parametrize("guard", ["var(x) > 9", "share(a) > 0.4 and share(b) > 0.4"])
def test_it_refuses_a_task_that_needs_the_swarm_spread_out(guard):
    with pytest.raises(InputError, match=r"nothing to aim at.*spread out or split"):
        make_learner({"map": ROOM, "machine": sequence("c", guard), **SCATTERED})


def test_it_gives_a_hazard_that_the_mean_sets_off_a_wide_berth():
    rows = [
        "S" + "." * 9,
        "." * 10,
        ".......a..",
        "." * 10,
        *["....ff...."] * 2,
        "." * 10,
        "..b.......",
    ]
    machine = sequence("near(a, 1.5)", "near(b, 1.5)") | {"failure": "lost"}
    machine["edges"].append({"from": 1, "when": "near(f, 1.5)", "to": "lost"})
    assert (
        success({"map": "\n".join(rows + ["." * 10] * 2), "machine": machine, **SCATTERED}) >= 0.95
    )


def test_its_meeting_points_shun_penalties_and_hazards():
    edges = [
        {"from": "start", "when": "near(c, 1.5)", "to": "fined", "reward": -100},
        {"from": "start", "when": "near(a, 1.5)", "to": "free"},
        {"from": ["fined", "free"], "when": "near(b, 1.5)", "to": "done", "reward": 1},
    ]
    task = {
        "map": ROOM,
        "starts": [[3, 0]],
        "machine": {"start": "start", "success": "done", "edges": edges},
    }
    assert evaluate(trained(task | SCATTERED, "swarm-crm", 0, 3000).policy())["mean_return"] > 0.9
    machine = sequence("g") | {"failure": "lost"}
    machine["edges"].append({"from": 0, "when": "share(f) > 0.3", "to": "lost"})
    assert (
        success({"map": "fff........\nfgf.S.....g\nfff........", "machine": machine, **SCATTERED})
        >= 0.95
    )


def test_agents_with_their_own_tables_break_ties_alike():
    task = load_task("PickupDelivery-v0", propositions={"at_pickup": "pickup", "at_depot": "depot"})
    assert (
        evaluate(trained(task, "swarm-crm", 0, 20_000, tables="agent").policy())["mean_steps"]
        == task.shortest_steps
    )


def test_step_costs_on_a_large_map_are_no_obstacle():
    machine = sequence("a")
    machine["edges"].append({"from": 0, "to": 0, "reward": -1})
    rows = ["S" + "." * 59, *["." * 60] * 58, "." * 59 + "a"]
    assert success({"map": "\n".join(rows), "agents": 1, "machine": machine}, 200_000) == 1


def test_episodes_that_end_in_failure_are_named():
    machine = sequence("a") | {"failure": "lost"}
    machine["edges"] += [{"from": 0, "when": "f", "to": "lost"}, {"from": 0, "to": 0, "reward": -1}]
    result = train({"map": "fS.......a", "machine": machine}, steps=500)
    assert "100% of episodes end in a failure state" in result["warnings"][0]
