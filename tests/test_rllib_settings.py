"""RLlib's standard settings and calls are honoured, or refused by name."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import ray
from gymnasium.spaces import Box
from helpers import ROOT, SMALL, Chain, case
from ray import tune
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env
from ray.tune.schedulers.pbt import _explore

import swarm_envs
from swarm_envs import InputError
from trainers import rllib
from trainers.rllib import tuning
from trainers.rllib.configs import CONFIGS
from trainers.runs.sweeps import Search


@pytest.fixture(scope="module", autouse=True)
def _local_ray():
    rllib.start_ray()
    yield
    ray.shutdown()


def qrm(steps=100):
    return rllib.SwarmQRMConfig().task(SMALL).training(steps_per_iteration=steps)


class CountsEpisodes(RLlibCallback):
    ended = 0

    def on_episode_end(self, **kwargs):
        CountsEpisodes.ended += 1


@pytest.mark.parametrize(
    ("method", "setting", "value", "named"),
    [
        ("multi_agent", "policies", {"a", "b"}, "policies"),
        ("multi_agent", "policies_to_train", [], "policies_to_train"),
        ("callbacks", "on_episode_end", print, "on_episode_end"),
        ("callbacks", "callbacks_class", CountsEpisodes, "on_episode_end"),
        ("env_runners", "explore", False, "explore"),
        ("environment", "clip_rewards", True, "clip_rewards"),
        ("rl_module", "model_config", {"fcnet_hiddens": [8]}, "model_config"),
        ("learners", "num_learners", 2, "num_learners"),
        ("offline_data", "output", "episodes", "output"),
        ("evaluation", "evaluation_config", {"clip_rewards": True}, "clip_rewards"),
        ("environment", "env_config", {"split_reward": False}, "split_reward"),
        ("evaluation", "evaluation_config", {"env_config": {"agents": 9}}, "only a shared table"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused_by_name(method, setting, value, named):
    with pytest.raises(InputError, match=named):
        getattr(qrm(), method)(**{setting: value}).build_algo()


def test_the_manual_covers_every_method_of_the_config():
    methods = {
        name
        for name, method in inspect.getmembers(AlgorithmConfig, inspect.isfunction)
        if "Self" in str(inspect.signature(method).return_annotation)
    }
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/rllib.md").read_text()))
    assert len(methods) > 15
    assert methods - listed == {"copy", "get_config_for_module", "update_from_dict"}


def test_env_config_holds_whether_it_comes_before_or_after_the_task():
    keys = {"agents": 3, "render_mode": "ansi"}
    before = rllib.SwarmQRMConfig().environment(env_config=keys).task(SMALL)
    for config in before, qrm().environment(env_config=keys):
        algorithm = config.build_algo()
        assert algorithm.trainee.task.agents == 3
        assert algorithm.config.env_config["render_mode"] == "ansi"


@pytest.mark.parametrize("algo", ["swarm-qrm", "swarm-crm", "erg-q", "ddqn"])
def test_weights_are_a_warm_start(algo):
    task, steps = ("ErgExample-v0" if algo == "erg-q" else SMALL), (300 if algo == "ddqn" else 5000)
    params = {"learning_starts": 10, "capacity": 2000} if algo == "ddqn" else {}

    def built(steps, seed):
        config, learner = CONFIGS[algo]
        config = config().task(task).training(learner=learner, steps_per_iteration=steps, **params)
        return config.debugging(seed=seed).build_algo()

    source = built(steps, seed=0)
    source.train()
    by_weights, by_module, cold = (built(1, seed=1) for _ in range(3))
    by_weights.set_weights(source.get_weights())
    part = "learner_group/learner/rl_module"
    by_module.restore_from_path(f"{source.save_to_path('source')}/{part}", component=part)

    def moves(algorithm):
        policy = algorithm.trainee.policy()
        return policy.plan.moves if hasattr(policy, "plan") else policy.actions

    wanted = moves(source)
    for algorithm in by_weights, by_module, cold:
        algorithm.train()
        alike = moves(algorithm).shape == wanted.shape and np.mean(moves(algorithm) == wanted)
        assert (alike > 0.95) == (algorithm is not cold)


def test_building_a_large_swarm_skips_rllibs_slow_checks(monkeypatch):
    calls = []
    monkeypatch.setattr(Box, "__eq__", lambda *arguments: calls.append(arguments) or True)
    monkeypatch.setattr(
        "ray.rllib.utils.pre_checks.env._check_reward", lambda *_, **__: calls.append(0)
    )
    qrm().task(SMALL, agents=2000).training(tables="shared").build_algo()
    assert calls == []


def test_edited_values_are_taken_or_refused():
    tabular, planning = qrm(1).build_algo(), rllib.ERGQConfig().task("ErgExample-v0").build_algo()
    weights = tabular.get_weights()
    weights["swarm"]["values"][:] = 7
    tabular.set_weights(weights)
    tabular.train()
    assert np.median(tabular.trainee.policy().values) == 7
    weights = planning.get_weights()
    weights["swarm"]["values"][:] = 7
    with pytest.raises(InputError, match="unchanged weights"):
        planning.set_weights(weights)


def test_an_iteration_of_several_training_steps_counts_once():
    config = rllib.SwarmCRMConfig().task(SMALL).training(steps_per_iteration=200)
    result = config.reporting(min_train_timesteps_per_iteration=1000).build_algo().train()
    assert (result["env_steps"], result["success_area"]) == (1000, 1)


def test_unseeded_runs_differ_and_record_their_seeds():
    one, other = qrm().build_algo(), qrm().build_algo()
    seeds = [algorithm.train()["seed"] for algorithm in (one, other)]
    again = qrm().debugging(seed=seeds[0]).build_algo()
    again.train()
    values = [algorithm.trainee.policy().values.tobytes() for algorithm in (one, again, other)]
    assert values[0] == values[1] != values[2]
    other.restore_from_path(one.save_to_path("one"))
    assert other.train()["seed"] == seeds[0]


def test_a_foreign_environment_gets_its_runners_config_and_callbacks():
    class Remembering(Chain):
        def __init__(self, length):
            self.length = length

    config = rllib.QLearningConfig().environment(Remembering, env_config={"length": 1})
    config.evaluation(evaluation_config={"env_config": {"length": 2}}).callbacks(CountsEpisodes)
    algorithm = config.reporting(min_train_timesteps_per_iteration=1).build_algo()
    runners = algorithm.env_runner, algorithm.eval_env_runner
    assert [runner.env.envs[0].unwrapped.env.length for runner in runners] == [1, 2]
    algorithm.train()
    assert CountsEpisodes.ended > 0

    ray.cloudpickle.register_pickle_by_value(inspect.getmodule(Chain))  # workers cannot import it
    register_env("indexed", lambda config: Remembering(config.worker_index))
    algorithm = (
        rllib.QLearningConfig().environment("indexed").env_runners(num_env_runners=1).build_algo()
    )
    assert algorithm.env_runner_group.foreach_env_runner(
        lambda runner: runner.env.envs[0].unwrapped.env.length, local_env_runner=False
    ) == [1]
    algorithm.stop()


def test_tune_takes_the_standard_metric_and_its_checkpoint_opens():
    tuner = tune.Tuner(
        rllib.SwarmQRM,
        param_space=qrm(steps=2),
        tune_config=tune.TuneConfig(metric="env_runners/episode_return_mean", mode="max"),
        run_config=tune.RunConfig(
            storage_path=str(Path.cwd()), stop={"training_iteration": 1}, verbose=0
        ),
    )
    [result] = tuner.fit()
    restored = rllib.SwarmQRM.from_checkpoint(result.checkpoint)
    assert (restored.trainee.steps, restored.trainee.seed) == (2, result.metrics["seed"])
    with pytest.raises(InputError, match="not SwarmCRM"):
        rllib.SwarmCRM.from_checkpoint(result.checkpoint)


@pytest.mark.parametrize("kind", ["uniform", "loguniform"])
def test_a_range_of_whole_numbers_has_both_ends(kind):
    domain = tuning._domain(Search.model_construct(**{kind: (1, 2)}))
    assert set(domain.sample(size=200, random_state=0)) == {1, 2}


def test_pbt_steps_through_a_choice():
    scheduler = tuning._population({"epsilon_final": Search(choice=(None, 0.1, 0.9))}, 4)
    arguments = scheduler._hyperparam_mutations, 0.0, (1.2, 0.8), scheduler._custom_explore_fn
    stepped = {_explore({"epsilon_final": 0.1}, *arguments)[0]["epsilon_final"] for _ in range(60)}
    assert stepped == {None, 0.9}


def test_rllibs_own_wrapper_sees_the_end_when_one_agent_finishes_as_another_is_cut_off():
    env = ParallelPettingZooEnv(swarm_envs.parallel_env(case("two_walkers")))
    env.reset()
    for _ in range(2):
        _, _, terminated, truncated, _ = env.step({"agent_0": 3, "agent_1": 4})
    assert (terminated["agent_0"], truncated["agent_1"]) == (True, True)
    assert env.step({})[2] == {"__all__": True}
