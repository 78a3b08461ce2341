"""What 0.1.0 stored opens, scores and resumes. Expected figures are those that 0.1.0 gave."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, sequence

from swarm_envs import InputError, load_task
from trainers import load_policy, make_learner, train

SAMPLES = ROOT / "tests/format-1"
FIGURES = ("success_rate", "failure_rate", "mean_steps", "mean_return")


def copied(name):
    return shutil.copytree(SAMPLES / name, Path("run"))


@pytest.mark.parametrize("name", ["tiny", "scattered", "qrm", "erg", "ddqn"])
def test_a_run_scores_as_it_did(name, swarm):
    then, now = (
        json.loads((SAMPLES / name / "result.json").read_text()),
        swarm("eval", copied(name)),
    )
    assert {key: now[key] for key in FIGURES} == {key: then[key] for key in FIGURES}


@pytest.mark.parametrize(
    ("name", "steps", "episodes", "value_sum"),
    [("qrm", 600, 1, 128.65296540914431), ("erg", 400, 27, -1778.548365521613)],
)
def test_a_resumed_run_learns_what_it_would_have(name, steps, episodes, value_sum):
    result = train(None, out=copied(name), resume=True, steps=steps)
    assert result["episodes"] == episodes
    assert load_policy("run").values.sum() == pytest.approx(value_sum, rel=1e-12)


@pytest.mark.parametrize(("name", "steps"), [("tiny", 101), ("scattered", 301), ("ddqn", 2010)])
def test_a_resumed_run_keeps_what_it_had_learned(name, steps):
    result = train(None, out=copied(name), resume=True, steps=steps)
    assert (result["env_steps"], result["success_rate"]) == (steps, 1)
    assert train(None, out="run", resume=True, steps=steps + 1)["success_rate"] == 1


@pytest.mark.parametrize(
    ("name", "exchanges", "confirms"),
    [("tiny", 1, False), ("scattered", 4, True), ("qrm", 4, False)],
)
def test_a_run_keeps_the_gossip_that_it_was_trained_with(name, exchanges, confirms):
    steps = json.loads((copied(name) / "config.json").read_text())["steps"]
    for _ in range(2):
        rules = load_policy("run").task.rules
        channel, confirming = rules.channel, rules.confirming
        assert (channel.exchanges, confirming.streak > 0, confirming.patience) == (
            exchanges,
            confirms,
            0,
        )
        train(None, out="run", resume=True, steps=steps + 10)


def test_a_run_resumes_with_its_task_file_named_again():
    task = {"map": "S.a", "agents": 2, "machine": sequence("a")}
    assert train(task, out=copied("tiny"), resume=True, steps=200)["env_steps"] == 200


def test_auto_stays_off_where_it_was_off():
    task = json.loads((SAMPLES / "tiny/config.json").read_text())["task"] | {"deadline": 1}
    task["gossip"]["confirm"] = "auto"
    assert load_task(task).rules.confirming.streak == 0


def test_a_checkpoint_may_lack_newer_arrays_and_fields_but_not_hold_unknown_ones():
    learner, fresh = (make_learner("PickupDelivery-v0", "swarm-qrm") for _ in range(2))
    learner.advance(50)
    saved = learner.state()
    del saved["tables.acting"]
    saved["progress"] = np.array([(50,)], [("steps", np.int64)])
    fresh.restore(saved)
    assert fresh.steps == 50
    np.testing.assert_array_equal(fresh.policy().values, learner.policy().values)
    with pytest.raises(InputError, match="does not fit"):
        fresh.restore(saved | {"tables.other": np.zeros(1)})


@pytest.mark.parametrize("stored", [False, True])
def test_an_edited_config_is_refused(stored):
    copied("tiny") if stored else train("PickupDelivery-v0", steps=10, out="run")
    config = json.loads(Path("run/config.json").read_text())
    config["task"]["slip"] = 0.5
    Path("run/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"the task in .* is not what was trained"):
        train(None, out="run", resume=True, steps=200)
