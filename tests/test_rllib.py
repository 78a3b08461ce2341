import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import ray
import torch
from helpers import ROOT, SMALL, Chain, assert_same_state
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core.rl_module.rl_module import RLModule
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

import swarm_envs
from swarm_envs import InputError
from trainers import evaluate, load_policy, make_learner, rllib, train
from trainers.rllib.configs import CONFIGS

QUICK_DQN = {
    "learning_starts": 100,
    "epsilon_steps": 2000,
    "target_every": 100,
    "update_every": 2,
    "lr": 3e-3,
}


@pytest.fixture(scope="module", autouse=True)
def _local_ray():
    rllib.start_ray()
    yield
    ray.shutdown()


def config_for(algo, task, **training):
    config, learner = CONFIGS[algo]
    return config().task(task).training(learner=learner, **training).debugging(seed=0)


def task_for(algo):
    return (
        "PickupDeliveryScattered-v0"
        if algo in ("swarm-qrm", "qas", "swarm-crm", "swarm-hrm")
        else "ErgExample-v0"
    )


def test_ray_is_bound_to_loopback():
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]


@pytest.mark.parametrize("algo", [name for name in CONFIGS if "dqn" not in name])
def test_rllib_and_swarm_train_give_identical_tables(algo):
    algorithm = (
        config_for(algo, task_for(algo), steps_per_iteration=300, gamma=0.95)
        .debugging(seed=5)
        .build_algo()
    )
    result = [algorithm.train() for _ in range(2)][-1]
    ours = train(task_for(algo), algo, steps=600, seed=5, params={"gamma": 0.95}, out="run")
    stored = load_policy("run").arrays()
    for name, array in algorithm.get_module().policy_arrays().items():
        np.testing.assert_array_equal(array, stored[name])
    assert (result["num_env_steps_sampled_lifetime"], result["mean_steps"]) == (
        600,
        ours["mean_steps"],
    )


def test_restoring_in_a_fresh_process_elsewhere_equals_an_unbroken_run():
    algos, unbroken = ["swarm-qrm", "qas", "swarm-crm", "swarm-hrm", "erg-dyna-q", "ddqn"], {}
    for algo in algos:
        task, params = (SMALL, QUICK_DQN) if algo == "ddqn" else (task_for(algo), {})
        algorithm = config_for(algo, task, steps_per_iteration=150, **params).build_algo()
        algorithm.train()
        algorithm.save_to_path(algo)
        algorithm.train()
        unbroken[algo] = algorithm.trainee.state()
    code = f"""
import numpy as np
from ray.rllib.algorithms.algorithm import Algorithm
for algo in {algos}:
    algorithm = Algorithm.from_checkpoint({str(Path.cwd())!r} + "/" + algo)
    assert algorithm.train()["training_iteration"] == 2
    np.savez(algo, **algorithm.trainee.state())
"""
    Path("elsewhere").mkdir()
    subprocess.run([sys.executable, "-c", code], cwd="elsewhere", check=True)
    for algo in algos:
        assert_same_state(unbroken[algo], dict(np.load(f"elsewhere/{algo}.npz")))


@pytest.mark.parametrize(
    ("algo", "task", "paid"),
    [("swarm-qrm", "PickupDelivery-v0", 1), ("erg-q", "ErgExample-v0", (20 + 21 + 26) / 3)],
)
def test_a_checkpoint_solves_its_task_with_one_return_on_every_route(algo, task, paid, swarm):
    algorithm = config_for(
        algo, task, steps_per_iteration=40_000, epsilon_final=0.0, epsilon_steps=20_000
    ).build_algo()
    trained = [algorithm.train() for _ in range(2)][-1]
    path = algorithm.save_to_path("checkpoint")
    returns = [
        trained["env_runners"]["episode_return_mean"],
        trained["mean_return"],
        Algorithm.from_checkpoint(path).evaluate()["env_runners"]["episode_return_mean"],
        swarm("eval", "checkpoint")["mean_return"],
    ]
    assert returns == pytest.approx([paid] * 4, rel=0.01)
    assert swarm("render", "checkpoint")["steps"] == trained["mean_steps"]

    module = RLModule.from_checkpoint(f"{path}/learner_group/learner/rl_module/swarm")
    env, total = swarm_envs.vector_env(task), 0
    observations, _ = env.reset(seed=0)
    for _ in range(int(trained["mean_steps"])):
        moves = module.forward_inference({"obs": torch.from_numpy(observations[0])})["actions"]
        observations, rewards, *_ = env.step(moves.numpy()[None])
        total += rewards.mean()
    assert total == pytest.approx(paid)


def test_rllibs_evaluation_plays_timed_routes():
    algorithm = config_for("swarm-crm", "Bridge-v0", steps_per_iteration=300).build_algo()
    algorithm.train()
    assert algorithm.trainee.policy().timed
    assert algorithm.evaluate()["env_runners"]["episode_return_mean"] >= 0.9


def test_evaluate_never_explores():
    algorithm = config_for("swarm-crm", SMALL, steps_per_iteration=500).build_algo()
    algorithm.train()
    assert (
        algorithm.evaluate()["env_runners"]["episode_len_max"]
        == algorithm.trainee.task.shortest_steps
    )


def test_evaluate_leaves_out_shaping_and_works_beside_remote_runners():
    config = config_for("swarm-crm", SMALL | {"shaping": {}}, steps_per_iteration=500)
    algorithm = config.env_runners(num_env_runners=1).build_algo()
    algorithm.train()
    assert algorithm.evaluate()["env_runners"]["episode_return_mean"] == pytest.approx(1)
    algorithm.stop()


def test_misspelt_and_bad_parameters_are_errors():
    with pytest.raises(InputError, match="did you mean 'alpha'"):
        rllib.SwarmQRMConfig().training(alhpa=0.1)
    with pytest.raises(InputError, match="did you mean 'alpha'"):
        rllib.SwarmQRMConfig().update_from_dict({"alhpa": 0.1})
    with pytest.raises(InputError, match="lr would have no effect"):
        rllib.SwarmQRMConfig().task(SMALL).update_from_dict({"lr": 0.5}).build_algo()
    with pytest.raises(InputError, match="alpha: should be less"):
        rllib.SwarmQRMConfig().task(SMALL).training(alpha=2).build_algo()
    assert (
        rllib.QASConfig().update_from_dict(rllib.QASConfig().training(alpha=0.3).to_dict()).alpha
        == 0.3
    )


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_foreign_environment_trains_through_the_stock_runners(wrapped):
    register_env("chain", lambda config: ParallelPettingZooEnv(Chain()))
    config = rllib.SwarmQRMConfig().environment("chain" if wrapped else Chain).debugging(seed=0)
    algorithm = config.training(
        alpha=1, epsilon=0.5, initial_value=0, steps_per_iteration=800
    ).build_algo()
    algorithm.train()
    np.testing.assert_allclose(algorithm.get_module().values[1, 3:6, 1], [0.81, 0.9, 1])
    restored = Algorithm.from_checkpoint(algorithm.save_to_path("checkpoint"))
    assert restored.evaluate()["env_runners"]["episode_return_mean"] == 1


def test_learners_that_need_our_tasks_refuse_others():
    with pytest.raises(InputError, match="needs a swarm-envs task"):
        rllib.SwarmCRMConfig().environment(Chain).build_algo()
    register_env("boxes", lambda config: swarm_envs.parallel_env(SMALL))
    with pytest.raises(InputError, match="need discrete observations"):
        rllib.QASConfig().environment("boxes").build_algo()


@pytest.mark.parametrize("algo", ["dqn", "ddqn"])
def test_the_networks_learn_a_small_task(algo, swarm):
    assert evaluate(make_learner(SMALL, algo).policy())["success_rate"] == 0
    result = train(SMALL, algo, steps=5000, params=QUICK_DQN, out="run")
    assert (result["success_rate"], result["mean_steps"]) == (1, result["shortest_steps"])
    assert swarm("eval", "run")["success_rate"] == 1
    assert json.loads(Path("run/config.json").read_text())["versions"]["ray"]


def test_stock_algorithms_train_and_their_checkpoints_need_consent(swarm):
    subprocess.run([sys.executable, ROOT / "examples/rllib_stock.py"], check=True)
    for run in ("runs/stock-ppo", "runs/stock-dqn"):
        assert "--trust-pickle" in swarm.refusal("eval", run)
        assert swarm("eval", run, "--trust-pickle")["agents"] == 10
        assert swarm("render", run, "--trust-pickle")["steps"] > 0


def test_a_checkpoint_of_format_1_opens_scores_and_resumes(swarm):
    shutil.unpack_archive(ROOT / "tests/format-1/rllib.zip")
    assert swarm("eval", "rllib")["mean_steps"] == 14.03  # as 0.1.0 scored it
    algorithm = Algorithm.from_checkpoint(Path("rllib").resolve())
    assert algorithm.trainee.task.spec == load_policy("rllib").task.spec
    result = algorithm.train()
    assert (result["training_iteration"], result["env_steps"]) == (2, 400)
    assert result["success_rate"] >= 0.95
