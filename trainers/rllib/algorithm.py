"""The RLlib Algorithm that all our learners share."""

import math
import os
import secrets
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar

from pettingzoo import ParallelEnv
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.execution.rollout_ops import synchronous_parallel_sample
from ray.rllib.utils.metrics import ALL_MODULES, ENV_RUNNER_RESULTS, LEARNER_RESULTS
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger
from ray.tune import Checkpoint

from swarm_envs.support.errors import InputError
from swarm_envs.support.overrides import merged
from trainers.base.algorithms import learner_class, make_learner, resolve_params
from trainers.base.archives import FORMAT_VERSION
from trainers.base.learner import Learner
from trainers.base.policy import POLICY_FILE, GridPolicy
from trainers.evaluation.scores import evaluate
from trainers.rllib.cluster import start_ray
from trainers.rllib.config import SwarmConfig
from trainers.rllib.envs import (
    CREATOR,
    MODULE_ID,
    EnumeratedEnv,
    SwarmMultiAgentEnv,
    one_shared_module,
    split_env_config,
    task_of,
)
from trainers.runs.migrations import params_as_trained, task_as_trained

_AGENT_STEPS_PER_ITERATION = 20_000_000  # enough to hide RLlib's own few milliseconds
_PYTHON_STEPS_PER_ITERATION = 1_000


class SwarmAlgorithm(Algorithm):
    """On our tasks it drives `self.trainee`, the learner that `swarm train` uses.

    On any other environment `trainee` is None, and RLlib's runners sample.
    """

    config_name: ClassVar[str]  # not the class: Ray cannot export classes that name each other

    def __init__(self, config: Any = None, **kwargs: Any) -> None:
        start_ray()
        super().__init__(config, **kwargs)

    @classmethod
    def get_default_config(cls) -> SwarmConfig:
        return resolve_name(cls.config_name)()

    def setup(self, config: SwarmConfig) -> None:
        config = self.config
        if config.env is SwarmMultiAgentEnv and (stored := config.env_config.get("task")):
            config.__dict__.update(
                params_as_trained(config.parameters, stored, config.algo),
                env_config={**config.env_config, "task": task_as_trained(stored, config.algo)},
            )
        self._seed_was_drawn = config.seed is None
        if self._seed_was_drawn:
            config.__dict__["seed"] = secrets.randbelow(2**30)
        params: Any = resolve_params(config.algo, config.parameters)
        self._params, self._success_sum = params, 0.0
        self.trainee: Learner[Any] | None = None
        tables: dict[str, Any]
        if config.env is SwarmMultiAgentEnv:
            task = task_of(config.env_config)
            self.trainee = make_learner(task, config.algo, config.seed, config.parameters)
            env_config, policy = self._own_env_config(self.trainee), self.trainee.policy()
            self._check_evaluation_task(policy, env_config)
            # RLlib's check takes quadratic time in the agents, and our tests already make it.
            config.__dict__["disable_env_checking"] = True
            tables = {
                "task": env_config["task"],
                "memory": policy.memory,
                "tables": task.agents if policy.by_rank else 1,
            }
        else:
            env_config = self._foreign_env_config()
            self._agents = len(EnumeratedEnv(env_config).possible_agents)
            tables = {"task": None, "tables": 1 if params.shares_table else self._agents}
        tables |= {"seed": config.seed, "epsilon": getattr(params, "schedule", None)}
        tables |= {"initial_value": getattr(params, "initial_value", 0.0)}
        tables |= {"shared_draws": getattr(params, "exploration", None) == "shared"}
        if not config._tables or "format_version" in config._tables:
            tables["format_version"] = FORMAT_VERSION
        # The config is frozen by now. The runners must see what the learner made of the task.
        env = SwarmMultiAgentEnv if self.trainee else EnumeratedEnv
        config.__dict__.update(
            env=env, env_config=env_config, _tables=tables, **one_shared_module()
        )
        super().setup(config)
        if self.trainee:
            self._publish(self.trainee)
        else:
            self.env_runner_group.foreach_env_runner(
                lambda runner: runner.module[MODULE_ID].draw_as(runner.worker_index)
            )

    @classmethod
    def _should_create_evaluation_env_runners(cls, eval_config: Any) -> bool:
        # Otherwise `evaluate` borrows the training runner, which explores and is then disturbed.
        return True

    def _own_env_config(self, trainee: Learner[Any]) -> dict[str, Any]:
        fixed = {"split_reward": True, "number_agents": True, "as_scored": True}
        fixed["clock_agents"] = trainee.plans
        switches = split_env_config(self.config.env_config)[0]
        for name, value in fixed.items():
            if switches.get(name, value) != value:
                raise InputError(f"{name} in env_config is for RLlib's own algorithms only")
        return {**switches, **fixed, "task": trainee.task.to_dict()}

    def _check_evaluation_task(self, policy: GridPolicy, env_config: dict[str, Any]) -> None:
        if changes := (self.config.evaluation_config or {}).get("env_config"):
            other = policy.on(task_of(merged(env_config, changes))).task
            if other.observation_parts != policy.task.observation_parts:
                raise InputError("evaluation_config's env_config cannot change what is observed")

    def _foreign_env_config(self) -> dict[str, Any]:
        config = self.config
        if (
            learner_class(config.algo).needs_our_tasks
            or getattr(self._params, "reward", "team") != "team"
        ):
            raise InputError(
                f"{config.algo} with these parameters needs a swarm-envs task: use .task(...). "
                "On other environments, use swarm-qrm, qas, q, sarsa or RLlib's own algorithms"
            )
        if config.env is EnumeratedEnv:
            return dict(config.env_config)
        is_parallel = isinstance(config.env, type) and issubclass(config.env, ParallelEnv)
        creator = config.env if is_parallel else partial(self.env_creator)
        return {**config.env_config, CREATOR: creator}

    @property
    def _module(self) -> Any:
        """The module that RLlib saves, restores and copies to its runners."""
        return self.learner_group._learner.module[MODULE_ID]

    def _publish(self, trainee: Learner[Any]) -> None:
        self._policy = trainee.policy()
        self._module.show(self._policy, trainee.learned(), trainee.steps)

    def _take_new_weights(self) -> None:
        """Go on from what `set_weights`, or restoring the module alone, has put in the module."""
        module = self._module
        if self.trainee and module.was_set:
            self.trainee.warm_start(module.policy_arrays(), module.learned)
            self._publish(self.trainee)

    def training_step(self) -> None:
        if self.trainee is None:
            self._learn_from_runners()
        else:
            self._learn_compiled(self.trainee)
        self.env_runner_group.sync_weights(from_worker_or_learner_group=self.learner_group)

    def _learn_compiled(self, trainee: Learner[Any]) -> None:
        self._take_new_weights()
        before, agents = trainee.progress.copy(), trainee.task.agents
        usual = max(_AGENT_STEPS_PER_ITERATION // max(agents, 10), 1)
        usual = usual if trainee.compiled else _PYTHON_STEPS_PER_ITERATION
        trainee.advance(self.config.steps_per_iteration or usual)
        self._publish(trainee)

        gained = {
            name: (trainee.progress[name] - before[name]).item() for name in before.dtype.names
        }
        log, runners = self.metrics.log_value, ENV_RUNNER_RESULTS
        log((runners, "num_env_steps_sampled_lifetime"), gained["steps"], reduce="lifetime_sum")
        log((runners, "num_episodes_lifetime"), gained["episodes"], reduce="lifetime_sum")
        key = (runners, "num_agent_steps_sampled_lifetime", MODULE_ID)
        log(key, gained["agent_steps"], reduce="lifetime_sum")
        if episodes := gained["episodes"]:
            log((runners, "episode_return_mean"), gained["ended_paid"] / episodes, window=1)
            log((runners, "episode_len_mean"), gained["ended_steps"] / episodes, window=1)
        self._log_trained(gained["steps"], gained["agent_steps"])

    def _log_trained(self, steps: int, agent_steps: int) -> None:
        """`min_train_timesteps_per_iteration` waits for these."""
        log = partial(self.metrics.log_value, reduce="lifetime_sum")
        log((LEARNER_RESULTS, ALL_MODULES, "num_env_steps_trained_lifetime"), steps)
        log((LEARNER_RESULTS, "num_agent_steps_trained_lifetime", MODULE_ID), agent_steps)

    def _learn_from_runners(self) -> None:
        params = self._params
        rates = params.alpha, params.gamma, learner_class(self.config.algo).on_policy
        episodes, results = synchronous_parallel_sample(
            worker_set=self.env_runner_group,
            max_env_steps=self.config.steps_per_iteration or _PYTHON_STEPS_PER_ITERATION,
            _uses_new_env_runners=True,
            _return_metrics=True,
        )
        self.metrics.aggregate(results, key=ENV_RUNNER_RESULTS)
        self.learner_group.foreach_learner(lambda learner: learner.learn_from(episodes, *rates))
        self._log_trained(sum(map(len, episodes)), sum(e.agent_steps() for e in episodes))

    def step(self) -> dict[str, Any]:
        results = {**super().step(), "seed": self.config.seed}
        # Tune stops a sweep whose metric is missing, as this is until an episode has ended.
        unfinished = {"episode_return_mean": math.nan, "episode_len_mean": math.nan}
        results[ENV_RUNNER_RESULTS] = unfinished | results.get(ENV_RUNNER_RESULTS, {})
        if self.trainee is None:
            return self._per_agent(results)
        scores = evaluate(self._policy, seed=self.trainee.seed)
        self._success_sum += scores["success_rate"]
        area = self._success_sum / (self.iteration + 1)
        costs = {"env_steps": self.trainee.steps, "bytes_per_agent": self.trainee.bytes_per_agent}
        return {**results, **scores, "success_area": area, **costs}

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Greedy episodes in RLlib's own runner."""
        results = super().evaluate(*args, **kwargs)
        return results if self.trainee else self._per_agent(results)

    def _per_agent(self, results: dict[str, Any]) -> dict[str, Any]:
        """RLlib adds returns up over agents, and we report their mean."""
        runners = dict(results.get(ENV_RUNNER_RESULTS, {}))
        for key in runners.keys() & {f"episode_return_{end}" for end in ("mean", "min", "max")}:
            runners[key] /= self._agents
        return {**results, ENV_RUNNER_RESULTS: runners}

    def get_module(self, module_id: str = MODULE_ID) -> Any:
        return super().get_module(module_id)

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        self._take_new_weights()
        state = super().get_state(components, **kwargs)
        if self.trainee and components is None:
            arrays = {name: array.copy() for name, array in self.trainee.state().items()}
            state |= {
                "trainee": arrays,
                "success_sum": self._success_sum,
                "seed": self.trainee.seed,
            }
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if self.trainee and "trainee" in state:
            self.trainee.restore(state["trainee"])
            self._success_sum = state["success_sum"]
            if self._seed_was_drawn:  # format 1 stored none, and took 0
                self.trainee.seed = self.config.__dict__["seed"] = state.get("seed", 0)
            self._publish(self.trainee)

    def save_to_path(self, path: Any = None, **kwargs: Any) -> str:
        """Also writes the pickle-free policy, which `swarm eval` and `swarm render` read."""
        saved: str = super().save_to_path(_absolute(path, kwargs), **kwargs)
        if self.trainee and Path(saved).is_dir():
            self.trainee.policy().save(Path(saved) / POLICY_FILE)
        return saved

    def restore_from_path(self, path: Any, *args: Any, **kwargs: Any) -> None:
        super().restore_from_path(_absolute(path, kwargs), *args, **kwargs)
        self._take_new_weights()
        self.eval_env_runner_group.sync_weights(from_worker_or_learner_group=self.learner_group)

    def set_weights(self, weights: dict[str, Any]) -> None:
        self.set_state({"learner_group": {"learner": {"rl_module": weights}}})
        self._take_new_weights()

    @classmethod
    def from_checkpoint(cls, path: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(path, Checkpoint):
            with path.as_directory() as folder:
                return cls.from_checkpoint(folder, *args, **kwargs)
        # Tune stores a copy of the class, which RLlib would not take for this one.
        restored = Algorithm.from_checkpoint(
            path if args else _absolute(path, kwargs), *args, **kwargs
        )
        if not isinstance(restored.config, type(cls.get_default_config())):
            raise InputError(
                f"{path} is a checkpoint of {restored.config.algo}, not {cls.__name__}"
            )
        return restored

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Lets Tune reuse this process for another trial, which saves the imports."""
        self.cleanup()
        self.config = self.get_default_config().update_from_dict(new_config)
        self.config.validate()
        self.config.freeze()
        self._env_id, self.env_creator = self._get_env_id_and_creator(self.config.env, self.config)
        self.metrics = MetricsLogger(root=True, stats_cls_lookup=self.config.stats_cls_lookup)
        self.setup(self.config)
        return True


def _absolute(path: Any, options: dict[str, Any]) -> Any:
    """RLlib reads a relative path as a URI, and fails."""
    local = isinstance(path, str | os.PathLike) and "://" not in str(path)
    return os.path.abspath(path) if local and not options.get("filesystem") else path
