import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.sparse import csr_array

import swarm_envs
from swarm_envs import InputError, load_task
from trainers import evaluate, make_learner
from trainers.erg.optimality import Judge
from trainers.erg.ppferg import choose_by_utility, ppferg
from trainers.experiments.reproduction import erg
from trainers.experiments.reproduction.measuring import trained
from trainers.planning.mdp import MDP, grid_transitions

PRESETS = pytest.mark.parametrize("params", [{}, {"preset": "paper"}], ids=["defaults", "paper"])


def on_map(*rows, costly="A or B", **keys):
    edges = [
        {"from": "seek", "when": "goal", "to": "done", "reward": 30},
        {"from": "seek", "when": costly, "to": "seek", "reward": -30},
        {"from": "seek", "to": "seek", "reward": -1},
    ]
    keys = {"agents": 1, "starts": "marked", "machine": {"edges": edges}, **keys}
    return load_task("ErgExample-v0", map="\n".join(rows), **keys)


def returns(policy):
    env = swarm_envs.parallel_env(policy.task)
    observations, _ = env.reset(seed=0)
    totals = dict.fromkeys(env.agents, 0)
    while env.agents:
        observations, rewards, *_ = env.step(policy.act({a: observations[a] for a in env.agents}))
        totals |= {agent: totals[agent] + reward for agent, reward in rewards.items()}
    return list(totals.values())


@PRESETS
@pytest.mark.parametrize("algo", ["erg-q", "erg-sarsa", "erg-dyna-q"])
def test_figure_4_gives_the_papers_goal_and_optimal_paths(algo, params):
    for seed in range(5):
        learner = trained("ErgExample-v0", algo, seed, 20_000, **params)
        report = learner.report()
        assert report["avoid"] == [["A"], ["B"], ["A", "B"]]
        assert report["preserve"] == "not (A or B or (A and B))"
        assert report["optimal"]
        # The shortest ways round the obstacles, counted on the figure, take 11, 10 and 5 steps.
        assert returns(learner.policy()) == [31 - 11, 31 - 10, 31 - 5]


@PRESETS
def test_an_expression_that_blocks_the_goal_is_not_avoided(params):
    task = on_map("S..a.......", ".b.a.......", "...a......@")
    learner = trained(task, "erg-q", 0, 20_000, **params)
    report = learner.report()
    assert (report["avoid"], report["needed"]) == ([["B"]], [["A"]])
    assert returns(learner.policy()) == [30 - 30 - 10]


@PRESETS
def test_a_harmless_expression_is_not_avoided(params):
    learner = trained(on_map("S.b.@", ".a...", "..c..", costly="A"), "erg-q", 0, 20_000, **params)
    assert learner.report()["avoid"] == [["A"], ["A", "B"]]
    assert returns(learner.policy()) == [27]


@PRESETS
def test_the_initial_preservation_goal_is_never_broken(params):
    task = on_map("S.b.@", "..b..", "a....", costly="A", erg={"preserve": "not B"}, agents=3)
    learner = make_learner(task, "erg-q", 0, {"epsilon": 0.5, **params})
    for _ in range(3000):
        learner.advance(1)
        assert not task.grid.zones["B"].flat[learner.worlds.arrays.bodies.cell[0]].any()
    assert returns(learner.policy()) == [23] * 3


def test_the_formula_tells_an_expression_from_a_larger_one_that_is_allowed():
    task = on_map("Sa.c.@", "...c.b", costly="A and not B")
    assert trained(task, "erg-q", 0, 2000).report()["preserve"] == "not (A and not B)"


def test_without_a_safe_plan_it_says_so(swarm):
    overrides = (
        "--set",
        "erg.preserve=not A and not B",
        "--set",
        "starts=[[8, 9]]",
        "--set",
        "agents=1",
    )
    result = swarm(
        "train",
        "ErgExample-v0",
        *overrides,
        "--set",
        "map=|\n" + "  ..a..b...@\n" * 8 + "  aaaaaaaaaa\n  ..........",
        "--steps",
        500,
    )
    assert (result["safe_plan"], result["safe_probability"]) == (False, [0])
    assert "no safe plan" in result["warnings"][0]


def test_gossip_spares_agents_each_others_mistakes():
    task = load_task(
        "ErgGrid-v0", agents=20, map={"size": 20, "density": 0.03}, gossip={"exchanges": 20}
    )
    entries = {
        s: trained(task, "erg-q", 0, 3000, sharing=s).report()["hazard_entries"]
        for s in ("table", "gossip", "none")
    }
    assert entries["table"] <= entries["gossip"] < entries["none"] / 3


def test_the_planner_knows_only_what_was_seen():
    """Two maps that differ only where nobody has looked give one policy."""
    policies = [
        trained(on_map("S" + "." * 20 + ending, costly="A"), "erg-q", 0, 10).policy()
        for ending in ("a.@", "@.a")
    ]
    np.testing.assert_array_equal(policies[0].values, policies[1].values)


def linear_program(mdp, safe, goal):
    """The least x with x ≥ Px on every safe move is the best chance of arriving."""
    cells, moves = mdp.available.shape
    rows = np.flatnonzero((mdp.available & (safe & ~goal)[:, None]).ravel())
    constraints = mdp.transitions.toarray()[rows] - np.eye(cells)[rows // moves]
    bounds = [(g, int(s or g)) for s, g in zip(safe, goal.astype(int), strict=True)]
    return linprog(np.ones(cells), constraints, np.zeros(len(rows)), bounds=bounds).x


@pytest.mark.parametrize("seed", range(20))
def test_ppferg_matches_a_linear_program_and_its_choice_attains_that(seed):
    random = np.random.default_rng(seed)
    if seed % 2:
        task = load_task("ErgGrid-v0", map={"seed": seed, "size": 8})
        transitions, available = (
            grid_transitions(task.grid.step_to, 0.2),
            task.grid.available,
        )
        goal, safe = task.erg.goal, task.grid.symbols.ravel() == "."
    else:
        chances = (
            random.random((90, 30)) * (random.random((90, 30)) < 0.05) + np.eye(30).repeat(3, 0) / 9
        )
        transitions, available = (
            csr_array(chances / chances.sum(1, keepdims=True)),
            np.ones((30, 3), bool),
        )
        goal, safe = np.arange(30) == 0, random.random(30) < 0.8
    mdp, inside = MDP(transitions, available, np.zeros(len(goal)), goal), safe & ~goal
    best, plan = linear_program(mdp, safe, goal), ppferg(mdp, safe, goal)
    np.testing.assert_allclose(plan.probability[inside], best[inside], atol=1e-6)

    actions = choose_by_utility(mdp, plan, safe | goal, goal, random.random(available.shape))
    only_those = mdp._replace(available=np.eye(available.shape[1], dtype=bool)[actions])
    np.testing.assert_allclose(linear_program(only_those, safe, goal), best, atol=1e-6)


def test_under_slip_the_reported_chance_is_what_episodes_show():
    learner = trained(load_task("ErgExample-v0", slip=0.2, agents=1), "erg-q", 0, 50_000)
    policy, env = learner.policy(), swarm_envs.vector_env(learner.task, 4000)
    observations, outcome = env.reset(seed=0)[0], np.zeros(4000)
    for _ in range(400):
        observations, rewards, *_ = env.step(policy.act(observations))
        outcome = np.where((outcome == 0) & (np.abs(rewards[:, 0]) == 30), rewards[:, 0], outcome)
    assert learner.report()["safe_probability"][0] == pytest.approx(
        np.mean(outcome == 30), abs=0.03
    )


def test_value_iteration_and_policy_evaluation_have_their_closed_form():
    task = on_map("S..@", costly="false")
    judge, nothing = Judge(task, 0.9), np.zeros(4, bool)
    assert judge.best_values(nothing)[0] == pytest.approx(-1 - 0.9 + 0.81 * 30)
    assert judge.is_optimal(np.full(4, 3), [0], nothing)
    assert not judge.is_optimal(np.array([3, 3, 2, 2]), [0], nothing)


def test_erg_q_needs_a_third_of_the_steps_and_a_tenth_of_the_hazards():
    costs = []
    for seed in erg.UNSEEN_MAPS:
        task = load_task("ErgGrid-v0", agents=1, map={"seed": seed})
        costs.append(
            [erg.cost_of_optimal(task, Judge(task, 0.9), algo, 0, {}) for algo in ("q", "erg-q")]
        )
    plain, ours = (erg.Cost(*mean) for mean in np.mean(costs, 0))
    assert ours.unfinished == 0
    assert ours.steps <= plain.steps / 3
    assert ours.hazard_entries <= plain.hazard_entries / 10


@pytest.mark.parametrize(
    "keys",
    [{"size": 200, "propositions": 8}, {"size": 2, "density": 0.99}, {"density": 0.6, "seed": 4}],
)
def test_generated_maps_are_solved_safely(keys):
    learner = trained(load_task("ErgGrid-v0", agents=100, map=keys), "erg-q", 0, 20_000)
    assert min(learner.report()["safe_probability"]) == 1
    assert evaluate(learner.policy())["success_rate"] == 1


def test_other_tasks_are_refused():
    with pytest.raises(InputError, match="no `erg` section"):
        make_learner("PickupDelivery-v0", "erg-q")
    with pytest.raises(InputError, match=r"erg\.goal must hold on just"):
        make_learner(load_task("ErgExample-v0", erg={"goal": "A"}))


def test_a_far_expression_that_costs_no_more_than_a_step_is_harmless():
    task = on_map("Sb" + "." * 60 + "@", "." * 63, costly="false")
    assert trained(task, "erg-q", 0, 5000, gamma=0.99).report()["avoid"] == []


def test_one_start_without_a_safe_plan_is_enough_to_say_so():
    keys = {"erg": {"preserve": "not A"}, "costly": "A"}
    assert not trained(on_map("S.a..S", "..a..@", **keys), "erg-q", 0, 5000).report()["safe_plan"]
    with pytest.raises(InputError, match="no safe plan exists"):
        make_learner(on_map("Sa..", "a..@", **keys))


def test_stuck_agents_are_not_taken_for_slip():
    task = load_task("ErgExample-v0", agents=6, stuck=0.2)
    assert trained(task, "erg-q", 0, 5000).report()["safe_probability"] == [1] * 6
