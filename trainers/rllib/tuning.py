"""Run a sweep with Ray Tune."""

import io
import json
import os
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from ray import tune
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining
from ray.tune.search.basic_variant import BasicVariantGenerator

from swarm_envs.support.errors import InputError
from swarm_envs.support.files import write_text
from swarm_envs.task.loading import load_task
from trainers.evaluation.plots import Band, write_bands
from trainers.evaluation.scores import usual_metric
from trainers.rllib.cluster import start_ray
from trainers.rllib.configs import CONFIGS
from trainers.rllib.envs import SwarmMultiAgentEnv
from trainers.runs.folder import claimed, csv_text, record_or_match
from trainers.runs.migrations import as_stored, task_as_trained
from trainers.runs.sweeps import RANKING, Search, Sweep

_FIGURES = (
    "success_area",
    "success_rate",
    "random_success_rate",
    "mean_steps",
    "mean_return",
    "env_steps",
    "bytes_per_agent",
)
_PLOTTED, _RETRIES, _TRIALS, _RECORD = 8, 3, "trials", "sweep.json"


def run_sweep(
    sweep: Sweep,
    out: Path,
    address: str | None = None,
    storage: str | None = None,
    resume: bool = False,
    on_result: Callable[[int, int], None] = lambda done, total: None,
) -> dict[str, Any]:
    """Returns the ranked trials, the plot's path and the best checkpoint's."""
    task, metric = sweep.task.to_dict(), None
    algorithm = CONFIGS[sweep.spec.algo[0]][0].algorithm
    with claimed(out, resume):
        if (out / _RECORD).is_file():
            task, metric = _as_begun(sweep, out / _RECORD)
        sweep = sweep.with_metric(metric)
        spec = sweep.spec
        described = {"sweep": spec.model_dump(mode="json"), "task": task, "storage": storage}
        space = _param_space(sweep, task)
        record_or_match(out / _RECORD, described)
        start_ray(address)
        root = storage or str(out.resolve())
        name = f"{out.name}-{_TRIALS}" if storage else _TRIALS
        if tune.Tuner.can_restore(f"{root}/{name}"):
            if not resume:
                raise InputError(f"{root}/{name} already holds a sweep; pass --resume")
            tuner = tune.Tuner.restore(
                f"{root}/{name}", algorithm, resume_errored=True, param_space=space
            )
        else:
            tuner = _new_tuner(sweep, algorithm, space, root, name)
        _Progress.report = staticmethod(on_result)
        with redirect_stdout(io.StringIO()):  # Tune prints a banner even at verbose=0
            results = tuner.fit()
        finished = [result for result in results if not result.error]
        failed = [str(error).strip().splitlines()[-1] for error in results.errors]
        if not finished:
            raise InputError(f"every trial failed; the first with: {failed[0]}")
        if any(not (result.metrics or {}).get("done") for result in finished):
            raise KeyboardInterrupt(f"saved; go on with the same command and --resume --out {out}")
        return _ranked(sweep, finished, out) | {"failed": failed}


def _as_begun(sweep: Sweep, record: Path) -> tuple[dict[str, Any], str]:
    """The task and metric that the sweep began with, if its file still names that task."""
    try:
        begun = json.loads(record.read_bytes())
        stored, metric = dict(begun["task"]), begun["sweep"]["metric"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"cannot resume: {record} is damaged") from None
    trained = load_task(task_as_trained(stored, sweep.spec.algo[0])).to_dict()
    if as_stored(sweep.task, trained) != trained:
        raise InputError(f"cannot resume: {record} has another task")
    return stored, metric


def _domain(search: Search) -> Any:
    if search.grid:
        return tune.grid_search(list(search.grid)) if len(search.grid) > 1 else search.grid[0]
    if search.choice:
        return tune.choice(list(search.choice))
    low, high = search.values
    if isinstance(low, int):  # Tune leaves out a whole range's upper end
        return (tune.randint if search.uniform else tune.lograndint)(low, high + 1)
    return (tune.uniform if search.uniform else tune.loguniform)(low, high)


def _param_space(sweep: Sweep, task: dict[str, Any]) -> dict[str, Any]:
    spec = sweep.spec
    if len({CONFIGS[algo][0] for algo in spec.algo}) > 1:
        raise InputError("a sweep's algorithms must be of one family; `swarm compare` takes any")
    searches = {
        **spec.params,
        "learner": Search(grid=tuple(CONFIGS[algo][1] for algo in spec.algo)),
        "seed": Search(grid=tuple(range(spec.seeds))),
    }
    per_iteration = -(-spec.steps // spec.iterations)
    fixed = {
        "env": SwarmMultiAgentEnv,
        "env_config": {"task": task},
        "steps_per_iteration": per_iteration,
    }
    return fixed | {name: _domain(search) for name, search in searches.items()}


def _new_tuner(sweep: Sweep, algorithm: type, space: dict[str, Any], root: str, name: str) -> Any:
    spec, scheduler = sweep.spec, None
    if spec.scheduler == "asha":
        grace = max(spec.iterations // 4, 1)
        scheduler = ASHAScheduler(max_t=spec.iterations, grace_period=grace, reduction_factor=2)
    elif spec.scheduler == "pbt":
        changing = {key: search for key, search in spec.params.items() if not search.grid}
        scheduler = _population(changing, spec.iterations)
    return tune.Tuner(
        algorithm,
        param_space=space,
        tune_config=tune.TuneConfig(
            metric=spec.metric,
            mode="max",
            num_samples=spec.samples,
            search_alg=BasicVariantGenerator(constant_grid_search=True, random_state=0),
            scheduler=scheduler,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=name,
            storage_path=root,
            stop={"training_iteration": spec.iterations},
            # Population-based training may still need a trial's older checkpoints.
            checkpoint_config=tune.CheckpointConfig(
                num_to_keep=None if spec.scheduler == "pbt" else 2, checkpoint_frequency=1
            ),
            failure_config=tune.FailureConfig(max_failures=_RETRIES),
            callbacks=[_Progress(spec.iterations)],
            verbose=0,
        ),
    )


def _population(changing: dict[str, Search], iterations: int) -> PopulationBasedTraining:
    return PopulationBasedTraining(
        time_attr="training_iteration",
        perturbation_interval=max(iterations // 4, 1),
        hyperparam_mutations={
            # Given a list, Tune steps to a neighbour in it.
            key: list(search.choice) if search.choice else _domain(search)
            for key, search in changing.items()
        },
        custom_explore_fn=lambda config: _within(config, changing),
        log_config=False,
    )


def _within(config: dict[str, Any], searches: dict[str, Search]) -> dict[str, Any]:
    """Tune perturbs by a factor, which can leave the range."""
    for name, search in searches.items():
        if not search.choice:
            config[name] = min(max(config[name], search.values[0]), search.values[1])
    return config


class _Progress(tune.Callback):
    report: Any = None  # on the class, since Tune pickles the instance to resume from

    def __init__(self, iterations: int) -> None:
        self._iterations = iterations

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        done = sum(
            self._iterations
            if trial.is_finished()
            else trial.last_result.get("training_iteration", 0)
            for trial in trials
        )
        _Progress.report(done, self._iterations * len(trials))


def _ranked(sweep: Sweep, results: list[Any], out: Path) -> dict[str, Any]:
    spec = sweep.spec
    results.sort(
        key=lambda r: (
            -r.metrics[spec.metric],
            -r.metrics["success_rate"],
            r.metrics["mean_steps"],
            r.path,
        )
    )
    varied = [name for name, search in spec.params.items() if len(search.values) > 1]
    if len(spec.algo) > 1:
        varied.append("learner")
    if spec.seeds > 1:
        varied.append("seed")
    rows, bands, metric = [], {}, usual_metric(sweep.task)
    for rank, result in enumerate(results, 1):
        settings = {name: result.config[name] for name in varied}
        figures = {name: result.metrics.get(name) for name in _FIGURES}
        rows.append({"rank": rank, **settings, **figures, "checkpoint": result.checkpoint.path})
        if rank <= _PLOTTED:
            curve = result.metrics_dataframe.drop_duplicates("env_steps", keep="last").sort_values(
                "env_steps"
            )
            shown = ", ".join(
                f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in settings.items()
            )
            values = np.array(curve[metric])
            bands[f"{rank}. {shown}"] = Band(np.array(curve["env_steps"]), values, values, values)
    write_text(out / RANKING, csv_text(rows))
    title = f"{sweep.name}: the best trials on {sweep.task.name}"
    write_bands(out / "sweep.png", bands, title, metric)
    return {
        "trials": rows,
        "plot": str(out / "sweep.png"),
        "best_checkpoint": rows[0]["checkpoint"],
        "out": os.fspath(out),
    }
