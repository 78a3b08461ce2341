import json
from itertools import product
from random import Random

import numpy as np
import pytest
from formulas import NAMES, random_formula, truths, written
from helpers import ROOT, Chain, case, sequence

import swarm_envs
from swarm_envs import InputError, RewardMachine, load_task
from swarm_envs.check.diagnosis import check
from trainers import evaluate, make_learner

LABELS = [
    {n for n, on in zip(NAMES, bits, strict=True) if on} for bits in product((0, 1), repeat=3)
]


def test_a_thousand_random_formulas_follow_the_definition():
    random, compiled = Random(0), 0
    while compiled < 1000:
        formula = random_formula(random, 3)
        traces = [random.choices(LABELS, k=6) for _ in range(12)]
        try:
            machine = RewardMachine.from_ltl(written(formula))
        except InputError as error:
            refusal = str(error)
        else:
            compiled, refusal = compiled + 1, ""
        if "nothing done" in refusal:
            assert truths(formula, [set()])[0]
            continue
        for trace in traces:
            met = [truths(formula, trace[: end + 1])[0] for end in range(len(trace))]
            if refusal:
                assert "never hold" in refusal
                assert not any(met)
            else:
                paid = [step.reward for step in machine.run(trace)]
                assert paid == [met[n] and not any(met[:n]) for n in range(len(trace))]
        if not refusal:
            assert_success_is_in_reach(machine)


def assert_success_is_in_reach(machine):
    """So it fails as soon as no continuation can succeed."""
    hopeful = set(machine.success)
    for _ in machine.states:
        hopeful |= {
            s for s in machine.states for x in LABELS if machine.step(s, x).state in hopeful
        }
    assert hopeful == set(machine.states) - set(machine.failure)


def test_state_counts_agree_with_spots():
    """Spot's automata, with each accepting edge sent to one final state, and minimised again."""
    counts = json.loads((ROOT / "tests/spot_counts.json").read_text())
    assert {text: len(RewardMachine.from_ltl(text).states) for text in counts} == counts


def test_guards_are_short_and_keep_the_users_spelling():
    machine = RewardMachine.from_ltl("eventually (dock and next F share(a) > 45%) & always !fire")
    assert [(edge["when"], edge["to"]) for edge in machine.to_dict()["edges"]] == [
        ("fire", "failed"),
        ("dock", "s1"),
        ("fire", "failed"),
        ("share(a) > 45%", "done"),
    ]


def test_long_chains_and_any_order():
    chain = "true"
    for _ in range(5):
        chain = f"F(p & X(c & X F(m & X(d & X {chain}))))"
    assert len(RewardMachine.from_ltl(chain).states) == 22
    assert len(RewardMachine.from_ltl(" & ".join(f"F g{n}" for n in range(10))).states) == 2**10


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"ltl": "F a & G !a"}, "ltl: .* can never hold"),
        ({"ltl": "G !a"}, "nothing done.*F goal"),
        ({"ltl": "F G"}, "G is an operator.*'G'"),
        ({"ltl": "F b"}, "ltl: unknown proposition or zone 'b'"),
        ({"ltl": "F a &"}, "ends too early"),
        ({"ltl": " U ".join(f"held(a, {n})" for n in range(1, 22))}, "outgrows the limit"),
        ({"ltl": "F a", "machine": sequence("a")}, "keep one"),
        ({"ltl": "F held(a, 0)"}, "whole number of steps"),
        (
            {"machine": {"start": 0, "edges": [{"from": 0, "to": 1, "for": 10}]}},
            r"held\(dock, 10\)",
        ),
    ],
)
def test_mistakes_are_named(keys, problem):
    with pytest.raises(InputError, match=problem):
        load_task({"map": "S.aG", **keys})


def test_a_formula_can_be_stored_overridden_and_written_out(swarm, tmp_path):
    (tmp_path / "t.yaml").write_text("map: S.aG\nltl: F(a & F 'G')\n")
    task = load_task(tmp_path / "t.yaml")
    assert not check(task)["warnings"]
    swarm("check", tmp_path / "t.yaml", "--write", "plain.yaml")
    assert load_task("plain.yaml").machine == load_task(task.to_dict()).machine == task.machine
    assert RewardMachine.load(tmp_path / "t.yaml") == task.machine
    assert load_task(task, ltl="F a").states == ("start", "done")
    assert load_task(tmp_path / "t.yaml", machine=sequence("a")).states == ("0", "1")


@pytest.mark.parametrize("keys", [{"agents": 1}, {"agents": 3}, {"agents": 3, "scope": "agent"}])
def test_held_counts_steps_in_a_row(keys):
    propositions = {"on": "a", "long": "held(on, 3)", "away": "held(not long, 2) and not a"}
    task = {"map": "Saa", "propositions": propositions, "machine": sequence("false")}
    env = swarm_envs.parallel_env(task, observe="labels", max_cycles=25, **keys)
    random = np.random.default_rng(0)
    for _ in range(8):
        env.reset()
        x, on, long = 0, [], []
        while env.agents:
            move = random.choice([2, 3])
            x = min(max(x + 2 * move - 5, 0), 2)
            seen = env.step(dict.fromkeys(env.agents, move))[0]["agent_0"]
            on.append(x > 0)
            long.append(on[-3:] == [True] * 3)
            assert seen[:3].tolist() == [on[-1], long[-1], long[-2:] == [False] * 2 and x == 0]


def test_held_works_in_a_node_and_a_wrapped_environment():
    task = {"zones": {"a": {"box": [[-9, -9], [9, 9]]}}, "ltl": "F held(a, 2)"}
    node = swarm_envs.Node(task, 0, agents=1)
    env = swarm_envs.wrap(Chain(), task, lambda agent, seen: (0, 0))
    for _ in range(2):
        node.reset((0, 0))
        env.reset()
        for expected in (False, True):
            node.sense((0, 0))
            rewards = env.step(dict.fromkeys(env.agents, 0))[1]
            assert (node.state == "done") == (rewards["left"] == 1) == expected


def scores(task):
    learner = make_learner(task)
    learner.advance(3000)
    return evaluate(learner.policy())


def test_the_warehouse_in_one_line_scores_the_same():
    one_line = load_task(case("warehouse"), ltl="F(at_dock & F at_a & F at_b) & G !unsafe")
    assert scores(one_line)["success_rate"] >= scores(case("warehouse"))["success_rate"] >= 0.95


@pytest.mark.parametrize(("keys", "spare"), [({}, 0), ({"slip": 0.05}, 15)])
def test_hold_then_go_takes_little_longer_than_its_shortest(keys, spare):
    result = scores({"map": "S...A...B", "ltl": "F(held(A, 10) & F B)", **keys})
    assert result["success_rate"] >= 0.95
    assert 17 <= result["mean_steps"] <= 17 + spare


@pytest.mark.parametrize("agents", [1, 20])
def test_a_zone_that_is_only_harmful_for_long_can_be_crossed(agents):
    task = {"map": "S.hh.g", "agents": agents, "ltl": "F g & G !held(h, 3)"}
    assert scores(task)["success_rate"] == 1
