from collections import defaultdict

import numpy as np
import pytest
from helpers import assert_same_state, learner_draws, sequence, trained_session

import swarm_envs
from swarm_envs import InputError, load_task
from trainers import evaluate, make_learner
from trainers.base.algorithms import ALGORITHMS
from trainers.experiments.comparison import run_trial, summary

SMALL = {
    "map": "SS..\n.#.a\nb...",
    "agents": 4,
    "slip": 0.1,
    "max_cycles": 30,
    "gossip": {"exchanges": 1, "confirm": 0},
    "machine": sequence("near(a, 1.5)", "near(b, 1.5)"),
    "observe": ["position", "machine_state", "label_history", "labels"],
}


def algorithm_1(task, seed, steps, memory, params, sarsa=False):
    """Plain Python, with nothing to go on but what `parallel_env` returns."""
    env, draws = swarm_envs.parallel_env(task), learner_draws(seed)
    parts, machine = env.task.observation_parts, env.task.machine
    q = defaultdict(lambda: [params.initial_value] * 5)

    def situation(agent, seen):
        flags = seen[parts[memory]]
        number = flags.argmax() if memory == "machine_state" else flags @ [1, 2]
        table = int(agent[6:]) if params.tables == "agent" else 0
        return table, int(number), round(seen[0] * 3) + 4 * round(seen[1] * 2)

    def choose(observations, step):
        first, final, span = params.schedule
        actions, shared = {}, None
        for agent, seen in observations.items():
            if shared is None or params.exploration == "independent":
                shared = next(draws), next(draws)
            values = q[situation(agent, seen)]
            exploring = shared[0] < first + (final - first) * min(step / span, 1)
            moves = [move for move in range(5) if exploring or values[move] == max(values)]
            actions[agent] = moves[int(shared[1] * len(moves))]
        return actions

    for step in range(steps):
        if not env.agents:
            observations, _ = env.reset(seed=seed if step == 0 else None)
            actions = choose(observations, step)
        after, rewards, terminated, _, _ = env.step(actions)
        upcoming = choose(after, step + 1) if sarsa else None
        for agent, move in actions.items():
            here, there = situation(agent, observations[agent]), situation(agent, after[agent])
            reward = rewards[agent]
            if params.reward == "estimated":
                label = {
                    n
                    for n, on in zip(env.task.labels, after[agent][parts["labels"]], strict=True)
                    if on
                }
                reward = machine.step(machine.states[here[1]], label).reward
            future = (
                0 if terminated[agent] else q[there][upcoming[agent]] if sarsa else max(q[there])
            )
            q[here][move] = (1 - params.alpha) * q[here][move] + params.alpha * (
                reward + params.gamma * future
            )
        observations, actions = after, upcoming or choose(after, step + 1)
    return q


@pytest.mark.parametrize(
    ("algo", "params"),
    [
        ("swarm-qrm", {}),
        ("swarm-qrm", {"preset": "paper"}),
        (
            "swarm-qrm",
            {
                "tables": "shared",
                "reward": "estimated",
                "epsilon": 0.9,
                "epsilon_final": 0.1,
                "epsilon_steps": 700,
            },
        ),
        ("qas", {}),
        ("q", {}),
        ("sarsa", {"initial_value": 1}),
    ],
)
def test_compiled_tables_equal_plain_algorithm_1(algo, params):
    learner = make_learner(SMALL, algo, 3, params)
    learner.advance(1500)
    values = learner.policy().values
    expected = np.full_like(values, learner.params.initial_value)
    for key, row in algorithm_1(
        SMALL, 3, 1500, learner.memory, learner.params, algo == "sarsa"
    ).items():
        expected[key] = row
    assert len(np.unique(expected)) > 20
    np.testing.assert_array_equal(values, expected)


def test_dyna_q_reaches_the_closed_form_values_where_q_has_not():
    corridor = {
        "map": "S.......a",
        "agents": 1,
        "scope": "agent",
        "moves": 4,
        "machine": sequence("a"),
    }
    errors = {}
    for algo, params in ("dyna-q", {"replays": 200}), ("q", {}):
        learner = make_learner(corridor, algo, 0, {"epsilon": 1, **params})
        learner.advance(500)
        errors[algo] = np.abs(
            learner.policy().values[0, 0, :8, 3] - 0.9 ** np.arange(7, -1, -1)
        ).max()
    assert errors["dyna-q"] < 1e-9 < 0.1 < errors["q"]


@pytest.mark.parametrize(
    ("name", "budget"),
    [("PickupDelivery-v0", 20_000), ("SearchRescue-v0", 40_000), ("Shuttle-v0", 50_000)],
)
def test_swarm_qrm_solves_the_case_studies(name, budget):
    task = load_task(name)
    assert task.deadline <= 2 * task.shortest_steps
    trials = [run_trial(task, ("swarm-qrm", {}), seed, 70_000) for seed in range(10)]
    assert summary(trials)["steps_to_solve"] <= budget


def test_algorithm_1_as_printed_does_not_learn_and_qas_cannot_shuttle():
    for name, algo, params in (
        ("PickupDelivery-v0", "swarm-qrm", {"preset": "paper"}),
        ("Shuttle-v0", "qas", {}),
    ):
        session = trained_session(make_learner(name, algo, 0, params), 100_000)
        assert session.result()["steps_to_solve"] is None


def test_the_variance_condition_binds():
    """Two halves on either side of the survivors have the right mean, and do not count."""
    for starts, found in ([[9, 9]], True), ([[7, 9], [11, 9]], False):
        env = swarm_envs.parallel_env("SearchRescue-v0", starts=starts)
        env.reset()
        env.step(dict.fromkeys(env.agents, 4))
        assert env.worlds.true_states()[0, 0] == found


@pytest.mark.parametrize("algo", [name for name in ALGORITHMS if "dqn" not in name])
def test_training_in_pieces_with_restores_equals_one_run(algo):
    task = load_task("ErgExample-v0", slip=0.1) if "erg" in algo else load_task(SMALL)
    whole, pieces = make_learner(task, algo, 1), make_learner(task, algo, 1)
    whole.advance(1200)
    for steps in (1, 7, 92, 400, 700):
        saved, pieces = pieces.state(), make_learner(task, algo, 1)
        pieces.restore(saved)
        pieces.advance(steps)
        evaluate(pieces.policy(), 2)
    assert_same_state(whole.state(), pieces.state())


def test_bad_parameters_are_named():
    with pytest.raises(InputError, match="did you mean 'alpha'"):
        make_learner(SMALL, "swarm-qrm", params={"alhpa": 0.1})
    with pytest.raises(InputError, match="gamma: should be less than 1"):
        make_learner(SMALL, "qas", params={"gamma": 1})


@pytest.mark.parametrize("algo", ["swarm-crm", "swarm-hrm", "swarm-qrm", "qas"])
def test_no_learner_sees_the_true_machine_state(algo):
    """The true state is set by hand, and stays. No reward is reached, so only a peek could tell."""
    edges = [{"from": 0, "when": "a", "to": 1}, {"from": 1, "when": "b", "to": 0}]
    edges += [{"from": "aside", "when": "a", "to": "aside"}]
    edges += [{"from": 1, "when": "a and var(x) == 0 and var(y) == 0", "to": 1, "reward": 1}]
    task = SMALL | {"agents": 40, "max_cycles": 1000, "machine": {"start": 0, "edges": edges}}
    learned = []
    for hidden in (False, True):
        learner = make_learner(task, algo)
        learner.advance(1)
        status = learner.worlds.arrays.status
        if hidden:
            status["state"] = learner.task.states.index("aside")
        learner.advance(300)
        assert (learner.task.states[status["state"].item()] == "aside") == hidden
        learned.append({k: v for k, v in learner.state().items() if k != "world.status"})
    assert_same_state(*learned)
