import json
import resource
import subprocess
import unicodedata
from pathlib import Path

import jsonschema
import networkx as nx
import pytest
import yaml
from helpers import open_room, sequence

from swarm_envs import InputError, load_task, task_names
from swarm_envs.support.documents import write_yaml
from swarm_envs.task.loading import BUILT_IN

CLEAN = """\
map: |
  S..#
  .é.p
zones: {p: dépôt, é: no}
slip: 0.001
machine:
  start: on
  success: [0]
  edges:
    - {from: on, when: dépôt and not no, to: 0, reward: 1}
"""


def loaded(content):
    Path("task.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_task("task.yaml")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(": 0.001", ":\N{NO-BREAK SPACE}0.001"),
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("\n", "\n\n"),
        "---\n# a comment\n" + CLEAN.replace("slip", "# another\nslip"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("[0]", "0"),
        CLEAN + "max_cycles: 5e2\ngossip:\n  # loss: 0.1\n",
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_files_as_people_save_them_give_the_same_task(saved):
    task = loaded(saved)
    assert (task.states, task.labels, task.spec.slip) == (("on", "0"), ("dépôt", "no"), 0.001)
    assert task.grid.symbols.tolist() == [list("S..#"), list(".é.p")]
    assert task.shortest_steps == 4


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (".é.p", ".é.p.", r"task.yaml:3: map\[1\]: the map is ragged"),
        (".é.p", ".éQp", r"task.yaml:3: .*'Q' at \[2, 1\] is not in zones"),
        ("map: |\n  S..#\n  .é.p", "map:\n  S.ép\n  #...", "task.yaml:1: map: begin the map with"),
        ("dépôt and not no", "near(no, 1.5)", "task.yaml:10: .*put when in quotes"),
        ("map: |", "map: >", "begin the map with 'map: |'"),
        ("slip: 0.001", "slip: 0\nslip: 1", "task.yaml:6: duplicate key 'slip', first on line 5"),
        ("dépôt and not no", "mean(z) < 2", "task.yaml:10: .*unknown variable 'z'"),
        ("slip:", "silp:", "task.yaml:5: silp: unknown key 'silp'; did you mean 'slip'"),
        ("0.001", "nan", "task.yaml:5: slip: should be a finite number"),
        ("0.001", ".nan", "task.yaml:5: slip: should be a valid number"),
        ("0.001", "0,1", "task.yaml:5: slip: should be a valid number, but is '0,1'"),
        (
            "reward: 1",
            "reward: inf",
            r"task.yaml:10: machine.edges\[0\].reward: should be a finite",
        ),
        ("when: dépôt", "when: dépot", r"task.yaml:10: .*when: .*did you mean 'dépôt'"),
        ("start: on", "start: onn", "task.yaml:7: machine.start: .*did you mean 'on'"),
        ("when: dépôt and not no", "when: !no ", "quote the text or use 'not'"),
        ("  start", "\tstart", "task.yaml:7: .*not tabs"),
        ("slip: 0.001", "starts: [[3, 0]]", r"task.yaml:5: starts\[0\]: \[3, 0\] is a wall"),
        ("slip: 0.001", "walls: [[[0, 0], [1, 1]]]", "not neighbours"),
        ("slip: 0.001", "propositions: {a: b, b: a}", "in terms of itself"),
        ("slip: 0.001", "agents: 4\ngossip: {graph: {edges: [[0, 1], [2, 3]]}}", "disconnected"),
        ("slip: 0.001", "slip: !!python/object/apply:os.getpid []", "tag"),
    ],
)
def test_errors_give_file_line_key_and_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        loaded(CLEAN.replace(old, new))


def test_another_encoding_is_named():
    with pytest.raises(InputError, match="save it as UTF-8"):
        loaded(CLEAN.encode("utf-16"))


def test_overrides_merge_into_sections_and_take_networkx_graphs():
    task = load_task(
        "PickupDeliveryScattered-v0",
        agents=6,
        gossip={"graph": nx.cycle_graph([f"agent_{n}" for n in (3, 2, 1, 0, 5, 4)])},
    )
    assert task.rules.channel.exchanges == 3
    assert task.rules.channel.neighbours.tolist() == [1, 5, 0, 2, 1, 3, 2, 4, 3, 5, 0, 4]


@pytest.mark.parametrize("name", task_names())
def test_built_in_tasks_round_trip_and_fit_the_schema(name, swarm):
    data = load_task(name).to_dict()
    assert loaded(write_yaml(data)).to_dict() == data
    jsonschema.validate(yaml.safe_load((BUILT_IN / f"{name}.yaml").read_text()), swarm("schema"))


def test_the_starter_is_sound_fits_its_schema_and_overwrites_nothing(swarm):
    swarm("new", "mine.yaml")
    schema, data = (
        json.loads(Path("task.schema.json").read_text()),
        yaml.safe_load(Path("mine.yaml").read_text()),
    )
    jsonschema.validate(data, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data | {"agnets": 1}, schema)
    assert swarm("check", "mine.yaml")["warnings"] == []
    assert "already exists" in swarm.refusal("new", "mine.yaml")


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60)
)
NAME_BOMB = {"p0": "false"} | {f"p{i + 1}": "|".join([f"p{i}"] * 40) for i in range(6)}
OVERSIZED = {
    "5,000 terms": lambda: write_yaml(open_room(propositions=NAME_BOMB)),
    "values, with aliases expanded": lambda: ALIAS_BOMB,
    "nested deeper": lambda: "map: " + "[" * 100,
    "MiB": lambda: "#" * 9_000_000,
    "cells": lambda: write_yaml(open_room(2000, 2000)),
    "less than or equal to 2000000": lambda: write_yaml(open_room(agents=10**9)),
    "20,000 states": lambda: write_yaml({"map": "a", "machine": sequence(*["a"] * 21_000)}),
    "Q-tables would take": lambda: write_yaml(open_room(300, 300, agents=10_000)),
}


@pytest.mark.parametrize("message", OVERSIZED)
def test_oversized_input_is_refused_under_a_memory_cap(message):
    Path("big.yaml").write_text(OVERSIZED[message]())
    result = subprocess.run(
        ["swarm", "train", "big.yaml", "--algo", "swarm-qrm"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2),
    )
    assert result.returncode == 2
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_a_whole_machine_replaces_the_old_one_and_rates_are_exact():
    task = load_task(
        "SearchRescue-v0", machine=sequence("found"), gossip={"exchanges": "agents*1.1"}
    )
    assert (task.states, task.rules.channel.exchanges) == (("0", "1"), 55)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.path_graph([3, 1, 2]), "one is 3; use networkx.relabel_nodes"),
        (nx.Graph([(0, 1, {"weight": 5}), (1, 2)]), "has edge weights"),
    ],
)
def test_a_networkx_graph_that_would_be_misread_is_refused(graph, message):
    with pytest.raises(InputError, match=message):
        load_task("PickupDelivery-v0", agents=3, gossip={"graph": graph})


@pytest.mark.parametrize(
    "drawn",
    [
        "map: |\n  S . . #\n  . é . p\n",
        "map: ['S..#', .é.p]\n",
        "map: [[S, ., ., '#'], [., é, ., p]]\n",
    ],
)
def test_a_map_may_be_spaced_out_or_a_list_of_rows(drawn):
    task = loaded(drawn + CLEAN[CLEAN.index("zones") :])
    assert task.grid.symbols.tolist() == [list("S..#"), list(".é.p")]


def test_json_with_an_emoji_and_one_start_cell_are_read():
    task = loaded(json.dumps({"map": "..🔥", "starts": [1, 0], "machine": sequence("🔥")}))
    assert task.shortest_steps == 1
