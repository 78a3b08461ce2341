"""Sweep files: their keys, and their validation, which needs no Ray."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

import tune_configs
from swarm_envs.machine.spec import listed
from swarm_envs.support.documents import read_yaml
from swarm_envs.support.errors import InputError, KeyedError, unknown
from swarm_envs.support.files import read_text
from swarm_envs.support.models import Model, validate
from swarm_envs.support.overrides import merged, nested
from swarm_envs.task.loading import load_task, task_names
from swarm_envs.task.task import Task
from trainers.base.algorithms import ALGORITHMS, learner_class, make_learner

SHIPPED = Path(tune_configs.__file__).parent
MOST_TRIALS = 100_000
PBT_CAN_CHANGE = ("alpha", "gamma", "epsilon", "epsilon_final", "lr", "theta", "target_every")
Values = Annotated[tuple[Any, ...], Field(min_length=1)]


class Search(Model):
    grid: Values | None = None
    choice: Values | None = None
    uniform: tuple[float, float] | None = None
    loguniform: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(values is not None for _, values in self) != 1:
            raise ValueError("give one of grid, choice, uniform and loguniform")
        if (ends := self.uniform or self.loguniform) and ends[0] >= ends[1]:
            raise ValueError("a range is [low, high], with low below high")
        if self.loguniform and self.loguniform[0] <= 0:
            raise ValueError("a loguniform range must be above 0")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind, values in self if values is not None)

    @property
    def values(self) -> tuple[Any, ...]:
        return getattr(self, self.kind)


Searched = Annotated[
    Search, BeforeValidator(lambda v: v if isinstance(v, Mapping | Search) else {"grid": [v]})
]


class SweepSpec(Model):
    task: str
    """A built-in name, or a path from the sweep file's folder."""
    algo: Annotated[
        tuple[str, ...],
        BeforeValidator(listed),
        Field(min_length=1),
    ]
    """An algorithm, or several of one family."""
    set: dict[str, Any] = Field({})
    """Overrides of the task's keys."""
    params: dict[str, Searched] = Field({})
    """A value or a search for each parameter."""
    steps: int = Field(ge=1, le=10**12)
    """Training steps for each trial."""
    iterations: int = Field(10, ge=1, le=100_000)
    """How many times a trial is evaluated and checkpointed."""
    samples: int = Field(1, ge=1)
    """Draws from the searches. Each repeats the grid."""
    seeds: int = Field(1, ge=1)
    """Trials for each setting, with seeds from 0."""
    scheduler: Literal["none", "asha", "pbt"] = "none"
    """Stop weak trials early (asha), or replace them with changed copies of strong ones (pbt)."""
    metric: Literal["success_area", "success_rate", "mean_return"] = "success_area"
    """What ranks the trials. success_area is the mean success over a trial's iterations.
    For a task that never ends, the default is mean_return."""


RANKING = "ranking.csv"


class Sweep(NamedTuple):
    name: str
    spec: SweepSpec  # with parameter values in their proper types
    task: Task

    def with_metric(self, stored: str | None) -> "Sweep":
        """Where the file names none: what the sweep began with, or else what suits its task."""
        if "metric" in self.spec.model_fields_set:
            return self
        usual = self.spec.metric if self.task.success.any() else "mean_return"
        return self._replace(spec=self.spec.model_copy(update={"metric": stored or usual}))


def sweep_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def load_sweep(
    config: str,
    overrides: Mapping[str, Any] | None = None,
    task_overrides: Mapping[str, Any] | None = None,
) -> Sweep:
    path = SHIPPED / f"{config}.yaml" if config in sweep_names() else Path(config)
    if not (path.exists() or path.suffix):
        raise InputError(unknown("sweep", config, sweep_names()))
    document = read_yaml(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}: a sweep file is a mapping with `task`, `algo` and `steps`")
    with document.locating((key,) for key in overrides or ()):
        spec = validate(SweepSpec, merged(document.data, overrides or {}))
        source = spec.task if spec.task in task_names() else path.parent / spec.task
        if isinstance(source, Path) and not (source.exists() or source.suffix):
            raise KeyedError(("task",), unknown("task", spec.task, task_names()))
        task = load_task(source, **merged(nested(spec.set), task_overrides or {}))
        return Sweep(path.stem, _checked(spec, task), task)


def _checked(spec: SweepSpec, task: Task) -> SweepSpec:
    """Try every listed value, and both ends of every range, on every algorithm."""
    params, trials = dict(spec.params), spec.samples * spec.seeds * len(spec.algo)
    for algo in spec.algo:
        if algo not in ALGORITHMS:
            raise KeyedError(("algo",), unknown("algorithm", algo, ALGORITHMS))
        model = learner_class(algo).params_model
        for name, search in spec.params.items():
            try:
                typed = [getattr(validate(model, {name: value}), name) for value in search.values]
            except KeyedError as error:
                raise KeyedError(("params", name), error.problem) from None
            params[name] = search.model_copy(update={search.kind: tuple(typed)})
        first = {name: search.values[0] for name, search in params.items()}
        make_learner(task, algo, 0, first)
        for name, search in params.items():
            # A rate cannot make a learner unfit for its task, but a choice or a size can.
            for value in (v for v in search.values[1:20] if not isinstance(v, float)):
                make_learner(task, algo, 0, first | {name: value})
    for search in params.values():
        trials *= len(search.grid or [0])
    if trials > MOST_TRIALS:
        raise KeyedError((), f"{trials:,} trials are over the limit of {MOST_TRIALS:,}")
    if spec.scheduler == "pbt":
        changing = {name for name, search in params.items() if not search.grid}
        if not changing or changing - set(PBT_CAN_CHANGE) or len(spec.algo) > 1:
            problem = f"pbt needs one algorithm, and searches among {', '.join(PBT_CAN_CHANGE)}"
            raise KeyedError(("scheduler",), problem)
        if spec.seeds > 1 or any(len(search.grid or ()) > 1 for search in params.values()):
            raise KeyedError(
                ("scheduler",), "pbt copies whole trials, so it takes no grid or seeds"
            )
    return spec.model_copy(update={"params": params})


def best_checkpoint(folder: Path) -> Path:
    """Of a finished sweep. Any other path is returned as it is."""
    if not (folder / RANKING).is_file():
        return folder
    ranked = csv.DictReader(read_text(folder / RANKING).splitlines())
    if not (stored := next(ranked, {}).get("checkpoint")):
        raise InputError(f"{folder / RANKING} is damaged: it names no checkpoint")
    # The folder may have been moved since, so its own copy comes first.
    parts = Path(stored).parts
    inside = (folder.joinpath(*parts[-depth:]) for depth in range(2, len(parts)))
    return next((path for path in inside if path.is_dir()), Path(stored))
