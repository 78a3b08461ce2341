"""The AlgorithmConfig that all our learners share."""

from typing import Any, ClassVar, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from swarm_envs.support.errors import InputError, unknown
from swarm_envs.support.overrides import merged, nested
from swarm_envs.task.loading import TaskLike, load_task
from trainers.base.algorithms import learner_class, resolve_params
from trainers.rllib.envs import SwarmMultiAgentEnv, one_shared_module, split_env_config
from trainers.rllib.module import PlanModule, TableLearner, TableModule
from trainers.rllib.settings import refuse_ignored


class SwarmConfig(AlgorithmConfig):
    """A learner's parameters are attributes, so Tune can search over them. None is the default."""

    env_config: dict[str, Any]
    algorithm: ClassVar[type]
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
        """The task travels inside the config, so workers need no file.

        Keys already in `env_config` still apply, unless `overrides` has them too.
        """
        switches, earlier = split_env_config(self.env_config)
        loaded = load_task(task, **merged(nested(earlier), nested(overrides)))
        self.env, self.env_config = SwarmMultiAgentEnv, {**switches, "task": loaded.to_dict()}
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
        # A checkpoint of format 1 may hold settings that were ignored then, or are retired now.
        if not self.in_evaluation and (not self._tables or "format_version" in self._tables):
            names = self._parameter_names()
            for name in vars(self).keys() - vars(type(self)()).keys():
                if not name.startswith("_") and name != "class":  # RLlib leaves that one itself
                    raise InputError(unknown("parameter", name, names))
            ours = [*names, "learner", "steps_per_iteration", "_tables"]
            refuse_ignored(self, ours, runners_sample=self.env is not SwarmMultiAgentEnv)
        if self.env is None:
            raise InputError(
                "name a task with .task(...), or an environment with .environment(...)"
            )
        if self.steps_per_iteration is not None and self.steps_per_iteration < 1:
            raise InputError(
                f"steps_per_iteration must be 1 or more, not {self.steps_per_iteration}"
            )
        super().validate()

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(
            module_class=PlanModule if learner_class(self.algo).plans else TableModule
        )

    def get_default_learner_class(self) -> type:
        return TableLearner

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        return {**super()._model_config_auto_includes, **self._tables}
