"""The RLlib Algorithm and AlgorithmConfig that all our learners share."""

import os
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

from pettingzoo import ParallelEnv
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.env_context import EnvContext
from ray.rllib.execution.rollout_ops import synchronous_parallel_sample
from ray.rllib.utils.metrics import ENV_RUNNER_RESULTS
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

from swarm_envs.errors import InputError, unknown
from swarm_envs.task.loading import TaskLike, load_task
from trainers.algorithms import learner_class, make_learner, resolve_params
from trainers.evaluation import evaluate
from trainers.learner import Learner
from trainers.policy import POLICY_FILE
from trainers.rllib.cluster import start_ray
from trainers.rllib.envs import MODULE_ID, EnumeratedEnv, SwarmMultiAgentEnv, one_shared_module
from trainers.rllib.module import TableLearner, TableModule

_AGENT_STEPS_PER_ITERATION = 20_000_000  # enough to hide RLlib's own few milliseconds
_PYTHON_STEPS_PER_ITERATION = 1_000
_WORK_ANYWHERE = ("swarm-qrm", "qas", "q", "sarsa")


class SwarmConfig(AlgorithmConfig):
    """A learner's parameters are attributes, so Tune can search over them. None is the default."""

    algorithm: ClassVar[type["SwarmAlgorithm"]]
    learners_by_name: ClassVar[dict[str, str]]  # the `learner` option; the first is the default

    def __init__(self, algo_class: type | None = None) -> None:
        super().__init__(algo_class or self.algorithm)
        self.learner = next(iter(self.learners_by_name))
        self.steps_per_iteration: int | None = None
        self._tables: dict[str, Any] = {}
        for name in self._parameter_names():
            setattr(self, name, None)
        self.multi_agent(**one_shared_module())
        self.env_runners(num_env_runners=0)
        self.evaluation(evaluation_config=AlgorithmConfig.overrides(explore=False))

    @classmethod
    def _parameter_names(cls) -> list[str]:
        models = (learner_class(algo).params_model for algo in cls.learners_by_name.values())
        return list(dict.fromkeys(name for model in models for name in model.model_fields))

    def task(self, task: TaskLike, **overrides: Any) -> Self:
        """The task travels inside the config, so workers need no file."""
        self.env, self.env_config = (
            SwarmMultiAgentEnv,
            {"task": load_task(task, **overrides).to_dict()},
        )
        return self

    def training(self, **parameters: Any) -> Self:
        """Takes the learner's parameters, `learner` and `steps_per_iteration`."""
        known = [*self._parameter_names(), "learner", "steps_per_iteration"]
        for name, value in parameters.items():
            if name not in known:
                raise InputError(unknown("parameter", name, known))
            setattr(self, name, value)
        return self

    def update_from_dict(self, config_dict: dict[str, Any]) -> Self:
        for key in config_dict:
            name = self._translate_special_keys(key, warn_deprecated=False)
            if not (hasattr(self, name) or key.startswith("_") or key == "multiagent"):
                raise InputError(unknown("parameter", key, vars(self)))
        # RLlib hands these to `training`, for algorithms with networks.
        plain: dict[str, Any] = {
            key: config_dict[key]
            for key in ("model", "optimizer", "replay_buffer_config")
            if key in config_dict
        }
        self.__dict__.update(plain)
        return super().update_from_dict({k: v for k, v in config_dict.items() if k not in plain})

    @property
    def algo(self) -> str:
        if self.learner not in self.learners_by_name:
            raise InputError(unknown("learner", self.learner, self.learners_by_name))
        return self.learners_by_name[self.learner]

    @property
    def parameters(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self._parameter_names()}
        return {name: value for name, value in values.items() if value is not None}

    def validate(self) -> None:
        resolve_params(self.algo, self.parameters)
        if self.env is None:
            raise InputError(
                "name a task with .task(...), or an environment with .environment(...)"
            )
        if self.steps_per_iteration is not None and self.steps_per_iteration < 1:
            raise InputError(
                f"steps_per_iteration must be 1 or more, not {self.steps_per_iteration}"
            )
        if self.num_learners:
            raise InputError(
                "these learners run in the algorithm's process: num_learners must be 0"
            )
        super().validate()

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(module_class=TableModule)

    def get_default_learner_class(self) -> type:
        return TableLearner

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        return {**super()._model_config_auto_includes, **self._tables}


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
        config, seed = self.config, self.config.seed or 0
        params: Any = resolve_params(config.algo, config.parameters)
        self._params = params
        self.trainee: Learner[Any] | None = None
        tables: dict[str, Any]
        if config.env is SwarmMultiAgentEnv:
            overrides = {
                k: v for k, v in config.env_config.items() if k not in ("task", "number_agents")
            }
            task = load_task(config.env_config["task"], **overrides)
            self.trainee = make_learner(task, config.algo, seed, config.parameters)
            described, memory = self.trainee.task.to_dict(), self.trainee.memory
            env_config = {"task": described, "number_agents": True}
            tables = {
                "task": described,
                "memory": memory,
                "tables": len(self.trainee.policy().actions),
            }
        else:
            env_config = self._foreign_env_config()
            self._agents = len(EnumeratedEnv(env_config).possible_agents)
            tables = {"task": None, "tables": 1 if params.shares_table else self._agents}
        tables |= {"seed": seed, "epsilon": params.schedule}
        tables |= {"initial_value": getattr(params, "initial_value", 0.0)}
        tables |= {"shared_draws": getattr(params, "exploration", None) == "shared"}
        # The config is frozen by now. The runners must see what the learner made of the task.
        env = SwarmMultiAgentEnv if self.trainee else EnumeratedEnv
        config.__dict__.update(
            env=env, env_config=env_config, _tables=tables, **one_shared_module()
        )
        super().setup(config)

    def _foreign_env_config(self) -> dict[str, Any]:
        config = self.config
        if config.algo not in _WORK_ANYWHERE or getattr(self._params, "reward", "team") != "team":
            raise InputError(
                f"{config.algo} with these parameters needs a swarm-envs task: use .task(...). "
                f"On other environments, use {', '.join(_WORK_ANYWHERE)} or RLlib's own algorithms"
            )
        if config.env is EnumeratedEnv:
            return dict(config.env_config)
        if isinstance(config.env, type) and issubclass(config.env, ParallelEnv):
            return {"make": partial(config.env, **config.env_config)}
        return {"make": partial(self.env_creator, EnvContext(config.env_config, worker_index=0))}

    def training_step(self) -> None:
        if self.trainee is None:
            self._learn_from_runners()
        else:
            self._learn_compiled(self.trainee)
        self.env_runner_group.sync_weights(from_worker_or_learner_group=self.learner_group)

    def _learn_compiled(self, trainee: Learner[Any]) -> None:
        before, agents = trainee.progress.copy(), trainee.task.agents
        usual = max(_AGENT_STEPS_PER_ITERATION // max(agents, 10), 1)
        usual = _PYTHON_STEPS_PER_ITERATION if self.config.algo.endswith("dqn") else usual
        trainee.advance(self.config.steps_per_iteration or usual)
        policy = trainee.policy()
        state = {"values": policy.values, "actions": policy.actions, "steps": trainee.steps}
        self.learner_group.set_weights({MODULE_ID: state})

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
        self._scores = evaluate(policy, seed=trainee.seed)
        self._success_sum += self._scores["success_rate"]

    _success_sum = 0.0

    def _learn_from_runners(self) -> None:
        params = self._params
        rates = params.alpha, params.gamma, learner_class(self.config.algo).on_policy  # type: ignore[attr-defined]
        episodes, results = synchronous_parallel_sample(
            worker_set=self.env_runner_group,
            max_env_steps=self.config.steps_per_iteration or _PYTHON_STEPS_PER_ITERATION,
            _uses_new_env_runners=True,
            _return_metrics=True,
        )
        self.metrics.aggregate(results, key=ENV_RUNNER_RESULTS)
        self.learner_group.foreach_learner(lambda learner: learner.learn_from(episodes, *rates))

    def step(self) -> dict[str, Any]:
        results = super().step()
        if self.trainee is None:
            return self._per_agent(results)
        area = self._success_sum / (self.iteration + 1)
        return {**results, **self._scores, "success_area": area, "env_steps": self.trainee.steps}

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Greedy episodes in RLlib's own runner."""
        if self.eval_env_runner_group is None:
            # Without runners of its own, RLlib would evaluate with the training runner's settings.
            self.config.__dict__["explore"], explore = False, self.config.explore
            self.env_runner.config.__dict__["explore"] = False
            try:
                results = super().evaluate(*args, **kwargs)
            finally:
                self.config.__dict__["explore"] = self.env_runner.config.__dict__["explore"] = (
                    explore
                )
        else:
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
        state = super().get_state(components, **kwargs)
        if self.trainee and components is None:
            arrays = {name: array.copy() for name, array in self.trainee.state().items()}
            state |= {"trainee": arrays, "success_sum": self._success_sum}
        return state

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if self.trainee and "trainee" in state:
            self.trainee.restore(state["trainee"])
            self._success_sum = state["success_sum"]

    def save_to_path(self, path: Any = None, **kwargs: Any) -> str:
        """Also writes the pickle-free policy, which `swarm eval` and `swarm render` read."""
        saved: str = super().save_to_path(_absolute(path, kwargs), **kwargs)
        if self.trainee and Path(saved).is_dir():
            self.trainee.policy().save(Path(saved) / POLICY_FILE)
        return saved

    def restore_from_path(self, path: Any, *args: Any, **kwargs: Any) -> None:
        super().restore_from_path(_absolute(path, kwargs), *args, **kwargs)

    @classmethod
    def from_checkpoint(cls, path: Any, *args: Any, **kwargs: Any) -> Any:
        return super().from_checkpoint(path if args else _absolute(path, kwargs), *args, **kwargs)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Lets Tune reuse this process for another trial, which saves the imports."""
        self.cleanup()
        self.config = self.get_default_config().update_from_dict(new_config)
        self.config.validate()
        self.config.freeze()
        self._env_id, self.env_creator = self._get_env_id_and_creator(self.config.env, self.config)
        self.metrics = MetricsLogger(root=True, stats_cls_lookup=self.config.stats_cls_lookup)
        self._success_sum = 0.0
        self.setup(self.config)
        return True


def _absolute(path: Any, options: dict[str, Any]) -> Any:
    """RLlib reads a relative path as a URI, and fails."""
    local = isinstance(path, str | os.PathLike) and "://" not in str(path)
    return os.path.abspath(path) if local and not options.get("filesystem") else path
