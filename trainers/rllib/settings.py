"""Which of RLlib's standard settings apply. Any other that is changed is refused by name.

These are attributes of `AlgorithmConfig`. docs/rllib.md has the same list, by method.
"""

from typing import Any

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.utils import force_list

from swarm_envs.support.errors import InputError

# A name that ends in _ stands for all that begin so.
EVERYWHERE = """
    algo_class env env_config disable_env_checking seed log_level log_sys_usage
    extra_python_environs_ num_cpus_for_main_process custom_resources_for_main_process
    placement_strategy evaluation_ custom_evaluation_function count_steps_by min_
    metrics_ stats_cls_lookup callbacks_class callbacks_on_algorithm_init callbacks_on_train_result
    callbacks_on_checkpoint_loaded callbacks_on_evaluate_start callbacks_on_evaluate_end
    callbacks_on_env_runners_recreated callbacks_on_environment_created
    num_env_runners num_cpus_per_env_runner custom_resources_per_env_runner
    validate_env_runners_after_construction sample_timeout_s
    restart_failed_ ignore_env_runner_failures max_num_env_runner_restarts
    delay_between_env_runner_restarts_s num_consecutive_env_runner_failures_tolerance
    env_runner_health_probe_timeout_s env_runner_restore_timeout_s
""".split()  # noqa: SIM905
# These act on RLlib's runners, which sample in evaluation and on other projects' environments.
WHERE_RUNNERS_SAMPLE = """
    explore batch_mode rollout_fragment_length num_envs_per_env_runner
    callbacks_on_episode_ callbacks_on_sample_end
""".split()  # noqa: SIM905
_RLLIBS_OWN = [
    "class",
    "_is_frozen",
    "_is_atari",
    "_per_module_overrides",
    "_prior_",
    "simple_optimizer",
]
_SAMPLING_HOOKS = ("episode_created", "episode_start", "episode_step", "episode_end", "sample_end")


def refuse_ignored(config: Any, ours: list[str], runners_sample: bool) -> None:
    """`ours` are the attributes that this config adds to RLlib's."""
    allowed = [*EVERYWHERE, *_RLLIBS_OWN]
    settings, fresh, evaluation = _of(config), _of(type(config)()), config.evaluation_config or {}
    if isinstance(evaluation, AlgorithmConfig):
        evaluation = {name: value for name, value in _of(evaluation).items() if name not in ours}
    evaluation = {config._translate_special_keys(name): value for name, value in evaluation.items()}
    for name in _changed(evaluation, settings, [*allowed, *WHERE_RUNNERS_SAMPLE]):
        raise InputError(f"{name} in evaluation_config would have no effect on {config.algo}")
    if runners_sample:
        allowed += WHERE_RUNNERS_SAMPLE
    else:
        for hook in _overridden_hooks(config.callbacks_class):
            raise InputError(
                f"the callback {hook} would have no effect on training, which runs compiled; "
                "put it in evaluation_config, or use on_train_result"
            )
    for name in _changed(settings, fresh, [*allowed, *ours]):
        raise InputError(
            f"{name} would have no effect on {config.algo}; docs/rllib.md lists what applies"
        )


def _of(config: AlgorithmConfig) -> dict[str, Any]:
    return vars(config) | {"policies": set(config.policies)}  # their specs cannot be compared


def _changed(settings: dict[str, Any], before: dict[str, Any], allowed: list[str]) -> list[str]:
    families = tuple(name for name in allowed if name.endswith("_"))
    return [
        name.strip("_")
        for name, value in settings.items()
        if name not in allowed and not name.startswith(families) and value != before.get(name)
    ]


def _overridden_hooks(callbacks: Any) -> list[str]:
    return [
        hook
        for callback in force_list(callbacks)
        for hook in (f"on_{event}" for event in _SAMPLING_HOOKS)
        if getattr(callback, hook, None) not in (None, getattr(RLlibCallback, hook))
    ]
