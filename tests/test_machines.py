import json
import os
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import swarm_envs
from swarm_envs import InputError, RewardMachine
from swarm_envs.machine.formats import read_machine
from trainers import evaluate, make_learner

OTHERS = Path(os.environ.get("SWARM_ENVS_MACHINES", "absent")).resolve()
needs_others = pytest.mark.skipif(not OTHERS.is_dir(), reason="SWARM_ENVS_MACHINES names no folder")
CRAFT = {0: [42, 40, 29, 30, 31, 52, 48, 40, 38, 68], 1: [30, 11, 24, 22, 37, 53, 46, 33, 61, 55]}
OFFICE = {"Coffee": 15, "Mail": 29, "CoffeeMail": 29, "Patrol": 30}


def written(edges, last, format):
    """A machine with one event on each edge, and reward 1 into `last`, in a foreign format."""
    if format == "rlrm":
        moves = [
            {"from_state": u, "event": e, "to_state": v, "reward": int(v == last)}
            for (u, e), v in edges.items()
        ]
        states = list(range(last + 1))
        return json.dumps(
            {"states": states, "initial_state": 0, "terminal_states": [last], "transitions": moves}
        )
    reward = "{}" if format == "neary" else "ConstantRewardFunction({})"
    lines = [
        f"({u}, {v}, '{e}', {reward.format(int(v == last))}) # edge" for (u, e), v in edges.items()
    ]
    ending = [f"({last},{last},'True',ConstantRewardFunction(0))"] * (format == "swarm-l")
    return "\r\n".join(["# mine", "0 ", *[f"[{last}]"] * (format == "icarte"), "", *lines, *ending])


@pytest.mark.parametrize("format", ["icarte", "swarm-l", "neary", "rlrm"])
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 3), st.sampled_from("abc")), st.integers(0, 4), max_size=10
    ),
    st.lists(st.sampled_from("abcd"), max_size=12),
)
def test_each_format_keeps_its_own_rule_for_unmatched_labels(format, edges, events):
    edges = {**edges, (0, "d"): 4}
    machine = RewardMachine.from_spec(read_machine(written(edges, 4, format), "test"))
    state, expected = 0, []
    for event in events:
        running = state not in (4, "failed")
        if running:
            state = edges.get((state, event), "failed" if format == "icarte" else state)
        expected.append((str(state), float(running and state == 4), state in (4, "failed")))
    assert machine.run([{event} for event in events]) == expected


@given(st.data(), st.sampled_from(["icarte", "swarm-l", "neary", "rlrm"]))
def test_a_mangled_file_loads_or_is_refused(data, format):
    text = written({(0, "a"): 1, (1, "b"): 2}, 2, format)
    cut = data.draw(st.integers(0, len(text)))
    mangled = (
        text[:cut]
        + data.draw(st.text("()[]{}'\",:#-019e\n !", max_size=3))
        + text[cut + data.draw(st.integers(0, 9)) :]
    )
    with suppress(InputError):
        assert read_machine(mangled, "test").edges


names = st.sampled_from(
    ["on", "0", "null", "~", "1e3", "é", "a b", "<script>", "x: y", "#", "'", "007"]
)


@given(
    st.lists(
        st.tuples(
            names, st.sampled_from(["a", "!a | 'b c'", "var(x) < 2"]), names, st.floats(-1e9, 1e9)
        ),
        min_size=1,
    )
)
def test_saving_and_loading_gives_the_same_machine(tmp_path_factory, edges):
    keys = ("from", "when", "to", "reward")
    machine = RewardMachine(edges[0][0], [dict(zip(keys, edge, strict=True)) for edge in edges])
    path = tmp_path_factory.getbasetemp() / "machine.yaml"
    machine.save(path)
    assert RewardMachine.load(path) == machine


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n[1]\n(0,1,'a',RewardControl())", "test:3: RewardControl needs a physics state"),
        ("0\n[1]\n(0,1,'a',ConstantRewardFunction(exit()))", "is not a number"),
        ("0\n[1]\n(0,1,'a',ConstantRewardFunction(nan))", "test:3: .*finite"),
        ("0\n(0,1,'a' 1)", "test:2: expected an edge"),
    ],
)
def test_refusals_give_the_line(text, message):
    with pytest.raises(InputError, match=message):
        read_machine(text, "test")


def test_drawings_keep_names_as_text():
    machine = RewardMachine(
        '$x^$ "q"', [{"from": '$x^$ "q"', "when": "a", "to": "<b>\\", "reward": 2}], ["<b>\\"]
    )
    assert 'label="$x^$ \\"q\\""' in machine.to_dot()
    assert 'label="<b>\\\\"' in machine.to_dot()
    machine.draw("machine.png")
    assert Image.open("machine.png").width > 300


def test_an_import_is_one_agent_with_four_moves_and_can_become_a_swarm(swarm):
    Path("rm.txt").write_text(written({(0, "a"): 1, (1, "b"): 2}, 2, "swarm-l"))
    Path("map.txt").write_text("XXXXXX\nXb A X\nX X aX\nXXXXXX")
    assert swarm("import", "rm.txt", "--map", "map.txt", "-o", "task.yaml")["shortest_steps"] == 6
    assert swarm_envs.gym_env("task.yaml").action_space.n == 4
    result = swarm("train", "task.yaml", "--set", "agents=50", "--steps", 500)
    assert (result["agents"], result["success_rate"], result["mean_steps"]) == (50, 1, 6)
    Path("map.txt").write_text("XXX\nXAa\n")
    assert "'b', which no cell" in swarm.refusal(
        "import", "rm.txt", "--map", "map.txt", "-o", "other.yaml"
    )


@pytest.mark.parametrize(("name", "shortest"), OFFICE.items())
def test_swarm_crm_finds_the_published_office_paths(name, shortest):
    for seed in range(10):
        learner = make_learner(f"Office{name}-v0", seed=seed)
        learner.advance(10_000)
        assert evaluate(learner.policy())["mean_steps"] == learner.task.shortest_steps == shortest


def test_a_plant_ends_the_episode_and_pays_nothing():
    env = swarm_envs.gym_env("OfficeCoffee-v0")
    env.reset()
    assert [env.step(3)[1:3] for _ in range(2)] == [(0, False), (0, True)]


@needs_others
def test_every_valid_public_file_loads():
    for path in OTHERS.rglob("*.*"):
        if path.name == "nondeterministic_rm.json":
            with pytest.raises(InputError, match="non-deterministic"):
                RewardMachine.load(path)
        elif path.suffix != ".md" and path.parent.name not in ("maps", "movingai"):
            assert RewardMachine.load(path).success, path
    assert len(RewardMachine.load(OTHERS / "neary/10_agent_rendezvous_rm.txt").states) == 2048
    coffee = RewardMachine.load(OTHERS / "icarte/office/t1.txt")
    assert coffee.run([{"f"}, {"n"}])[-1][1:] == (0, True)


@needs_others
@pytest.mark.parametrize("number", range(10))
def test_craft_paths_are_the_listed_ones_and_swarm_crm_finds_them(swarm, number):
    for map_number, lengths in CRAFT.items():
        files = (
            OTHERS / f"icarte/craft/t{number + 1}.txt",
            "--map",
            OTHERS / f"icarte/maps/map_{map_number}.txt",
        )
        assert (
            swarm("import", *files, "-o", f"{map_number}.yaml")["shortest_steps"] == lengths[number]
        )
    learner = make_learner("0.yaml")
    learner.advance(200_000)
    scores = evaluate(learner.policy())
    assert (scores["success_rate"], scores["mean_steps"]) == (1, CRAFT[0][number])


@pytest.mark.parametrize(
    ("finals", "edges", "succeeds"),
    [
        ("[1]", [(1, "n", 0), (1, "g", 1)], {"g"}),
        ("[1, 2]", [(1, "n", -10), (2, "g", 0), (0, "True", -1)], {"g"}),
        ("[1]", [(1, "n", -1), (0, "True", 0)], set()),
        ("[1]", [(1, "g", -1), (0, "True", -1)], {"g"}),
    ],
)
def test_the_reward_for_ending_tells_success_from_failure(finals, edges, succeeds):
    lines = [f"(0,{to},'{guard}',ConstantRewardFunction({paid}))" for to, guard, paid in edges]
    machine = RewardMachine.from_spec(read_machine("\n".join(["0", finals, *lines]), "test"))
    assert {
        event for event in "ng" if machine.step(0, {event}).state in machine.success
    } == succeeds


def test_a_star_is_every_running_state():
    edges = [{"from": "*", "when": "fire", "to": "lost"}, {"from": "a", "when": "go", "to": "b"}]
    machine = RewardMachine("a", edges, failure=["lost"])
    assert machine.states == ("a", "b", "lost")
    assert machine.run([{"go"}, {"fire"}])[-1].state == "lost"


def test_nearys_closing_loop_is_not_an_event():
    machine = RewardMachine.from_spec(read_machine("0\n(0, 1, 'go', 1)\n(1, 1, 'True', 0)", "test"))
    assert list(machine.events) == ["go"]


def test_a_condition_in_a_label_may_be_spelt_any_way():
    machine = RewardMachine(0, [{"from": 0, "when": "near(p, 1) and var(x) < 2.0", "to": 1}], [1])
    assert machine.run([{"near(p,1)", "var(x)<2"}])[0].done


IMPORTS = ROOT / "tests/cases/imports"


@pytest.mark.parametrize(
    ("name", "paid"), [("swarm_l_paid.txt", 1), ("minus_one.txt", 1), ("r_reward.json", 0.5)]
)
def test_a_file_ends_where_its_source_would_end_it(name, paid):
    machine = RewardMachine.load(IMPORTS / name)
    [step] = machine.run([{"k"}])
    assert (step.reward, step.state in machine.success) == (paid, True)


def test_repeated_edges_follow_each_sources_rule():
    twice = "0\n[1, 2]\n(0,1,'a',ConstantRewardFunction(1))\n(0,2,'a',ConstantRewardFunction(2))"
    assert RewardMachine.from_spec(read_machine(twice, "test")).step(0, {"a"}).reward == 2
    with pytest.raises(InputError, match="test:3: the machine is non-deterministic"):
        read_machine("0\n(0, 1, 'a', 1)\n(0, 2, 'a', 0)", "test")


def test_maps_are_read_as_their_source_reads_them(swarm):
    command = "import", IMPORTS / "reach_a.txt", "-o", "task.yaml", "--map"
    assert "hash_row.txt:2: '#' is not" in swarm.refusal(*command, IMPORTS / "hash_row.txt")
    assert swarm(*command, IMPORTS / "capital_h.txt")["shortest_steps"] == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("only_loop.txt", "tests no event"),
        ("automaton.hoa", "icarte, swarm-l"),
        ("automaton.dot", "icarte, swarm-l"),
    ],
)
def test_what_cannot_be_imported_gets_its_cause(name, cause, swarm):
    assert cause in swarm.refusal("import", IMPORTS / name, "-o", "task.yaml")
