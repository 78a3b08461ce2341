import csv
import json
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_same_state, sequence
from PIL import Image

import swarm_envs
from swarm_envs import InputError
from swarm_envs.task.loading import load_task
from trainers import evaluate, load_policy, make_learner, train
from trainers.base.archives import read_archive
from trainers.base.table_policy import TablePolicy
from trainers.evaluation.scores import steps_to_solve
from trainers.runs.folder import csv_text

TASK = "PickupDeliveryScattered-v0"


def checkpoint(folder):
    return read_archive(Path(folder, "checkpoint.npz"), "checkpoint")[1]


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_run_folder_is_whole_and_stands_alone(swarm):
    swarm("new", "mine.yaml")
    result = swarm("train", "mine.yaml", "--steps", 1000, "--seed", 4, "--out", "run")
    Path("mine.yaml").unlink()
    assert json.loads(Path("run/config.json").read_text())["versions"]["numba"]
    rows = list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))
    assert [int(row["env_steps"]) for row in rows] == [0, 10, 20, 50, *range(100, 1001, 100)]
    assert Image.open("run/curve.png").width > 500
    assert Image.open("run/episode.gif").n_frames == swarm("render", "run")["steps"] + 1
    assert result["success_rate"] >= 0.95
    assert swarm("eval", "run").items() <= result.items()
    assert swarm("eval", "run", "--set", "agents=200")["agents"] == 200
    assert "for another task" in swarm.refusal("eval", "run", "--task", "Shuttle-v0")


@pytest.mark.parametrize("algo", ["swarm-qrm", "qas", "swarm-crm"])
def test_a_saved_policy_acts_in_parallel_env(algo):
    train("PickupDelivery-v0", algo, steps=50_000, out="run")
    policy = load_policy("run")
    env = swarm_envs.parallel_env(policy.task)
    observations, _ = env.reset(seed=0)
    for _ in range(env.task.shortest_steps):
        observations, rewards, *_ = env.step(policy.act(observations))
    assert rewards["agent_0"] == 1


def test_steps_to_solve_needs_four_good_evaluations_in_a_row():
    def solved(*rates):
        return steps_to_solve(
            [{"env_steps": i, "success_rate": rate} for i, rate in enumerate(rates)]
        )

    assert solved(0, 1, 1, 1, 0.9, 0.95, 1, 1, 1) == 5
    assert solved(0, 1, 1, 1) is None


def test_nothing_is_overwritten_and_a_resume_cannot_change_the_run(swarm):
    swarm("train", TASK, "--steps", 250, "--out", "run")
    before = Path("run/policy.npz").read_bytes()
    assert "already holds files" in swarm.refusal("train", TASK, "--out", "run")
    for change in ("--seed", 1), ("--param", "gamma=0.5"), ("--set", "slip=0"), ("--algo", "qas"):
        assert "cannot resume with a different" in swarm.refusal(
            "train", TASK, "--out", "run", "--resume", *change
        )
    assert Path("run/policy.npz").read_bytes() == before
    swarm("train", "--out", "run", "--resume", "--steps", 700)
    swarm("train", TASK, "--steps", 700, "--out", "unbroken")
    assert Path("run/metrics.csv").read_text() == Path("unbroken/metrics.csv").read_text()
    assert_same_state(checkpoint("run"), checkpoint("unbroken"))
    Path("run/checkpoint.npz").unlink()
    assert "checkpoint.npz is gone" in swarm.refusal("train", "--out", "run", "--resume")


def test_ten_kills_and_resumes_equal_an_unbroken_run():
    command = [
        "swarm",
        "train",
        TASK,
        "--out",
        "run",
        "--resume",
        "--checkpoint-seconds",
        "0",
        "--eval-episodes",
        "2",
    ]
    make_learner(TASK).advance(0)
    random, config, stamp = np.random.default_rng(0), Path("run/config.json"), None
    for _ in range(10):
        with subprocess.Popen(
            [*command, "--steps", "100000000"], stderr=subprocess.DEVNULL
        ) as process:
            wait_for(
                lambda stamp=stamp: config.exists() and config.stat().st_mtime_ns != stamp, process
            )
            stamp = config.stat().st_mtime_ns
            time.sleep(random.uniform(0.05, 0.6))
            process.kill()
    reached = int(checkpoint("run")["progress"]["steps"][0])
    assert reached > 0
    for folder in ("run", "unbroken"):
        train(TASK, out=folder, resume=True, steps=reached + 1000, eval_episodes=2)
    assert_same_state(checkpoint("run"), checkpoint("unbroken"))
    assert Path("run/metrics.csv").read_text() == Path("unbroken/metrics.csv").read_text()


def test_ctrl_c_saves_and_says_how_to_go_on():
    command = [
        "swarm",
        "train",
        TASK,
        "--out",
        "run",
        "--steps",
        "1000000000",
        "--checkpoint-seconds",
        "0",
    ]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=restore
    ) as process:
        wait_for(Path("run/policy.npz").exists, process)
        process.send_signal(signal.SIGINT)
        message = process.communicate()[1]
    assert process.returncode == 130
    assert "--resume --out run" in message
    assert "Traceback" not in message
    unbroken = make_learner(TASK)
    unbroken.advance(int(checkpoint("run")["progress"]["steps"][0]))
    assert_same_state(checkpoint("run"), unbroken.state())


def test_a_full_disk_leaves_the_last_checkpoint_whole():
    train(TASK, steps=200, out="run")
    before = Path("run/checkpoint.npz").read_bytes()
    result = subprocess.run(
        ["swarm", "train", "--resume", "--out", "run", "--steps", "400"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2,) * 2),
    )
    assert result.returncode == 1
    assert "checkpoint.npz: File too large" in result.stderr
    assert Path("run/checkpoint.npz").read_bytes() == before
    assert not list(Path("run").glob("*.partial"))


def test_a_damaged_policy_is_refused_or_unharmed():
    learner = make_learner(TASK)
    learner.advance(200)
    learner.policy().save("policy.npz")
    whole, random = Path("policy.npz").read_bytes(), np.random.default_rng(0)
    for place in [*random.integers(len(whole), size=40), *range(len(whole) - 300, len(whole), 3)]:
        for damaged in (
            whole[:place],
            whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :],
        ):
            Path("policy.npz").write_bytes(damaged)
            try:
                loaded = load_policy("policy.npz")
            except InputError:
                continue
            np.testing.assert_equal(loaded.arrays(), learner.policy().arrays())
    np.savez("pickled.npz", header=np.array([{}], object), format_version=1)
    with pytest.raises(InputError, match="damaged"):
        load_policy("pickled.npz")


def test_formulas_stay_text_in_a_csv():
    assert csv_text([{"name": "=1+1", "value": -1}]).split() == ["name,value", "'=1+1,-1"]


def test_the_figures_of_a_score_have_their_closed_forms():
    def staying(task):
        task = load_task(task)
        shape = 1, len(task.states), task.grid.cells
        return TablePolicy(task, "machine_state", np.full(shape, 4), np.zeros((*shape, 5)))

    # Two silent agents four cells apart are each two from their mean, and one is wrong throughout.
    apart = {"map": "a...b", "agents": 2, "starts": [[0, 0], [4, 0]], "deadline": 10}
    scores = evaluate(
        staying(apart | {"machine": sequence("a", "b"), "gossip": {"exchanges": 0}}), 3
    )
    assert (scores["estimate_error"], scores["wrong_state_share"], scores["mean_steps"]) == (
        2,
        0.5,
        10,
    )
    # One step, which slips west with a chance of 0.5 / 5, and as often east.
    machine = sequence("a") | {"failure": "lost"}
    machine["edges"].append({"from": 0, "when": "f", "to": "lost"})
    scores = evaluate(
        staying({"map": "fSa", "agents": 1, "slip": 0.5, "deadline": 1, "machine": machine}), 20_000
    )
    assert [
        scores[key] for key in ("success_rate", "failure_rate", "mean_return")
    ] == pytest.approx([0.1] * 3, abs=0.01)


def test_without_steps_training_stops_once_solved_and_a_resume_adds_nothing(swarm):
    first = swarm("train", "PickupDeliveryScattered-v0", "--out", "run", "--tensorboard")
    assert first["success_rate"] >= 0.95
    assert (first["env_steps"], "solved" in first["stopped"]) == (1000, True)
    [events] = Path("run/tensorboard").iterdir()
    assert b"success_rate" in events.read_bytes()
    assert swarm("train", "--resume", "--out", "run")["env_steps"] == 1000
    longer = swarm("train", "--resume", "--out", "run", "--steps", 3000)
    assert (longer["env_steps"], "stopped" in longer) == (3000, False)
