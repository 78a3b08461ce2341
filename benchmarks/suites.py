"""The suites. Each yields rows of a table."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import workloads as work
from benchmarks.clock import REPEATS, one_core, peer_rate, process_cost, rate
from swarm_envs import load_task
from swarm_envs.support.documents import write_yaml

Rows = Iterator[dict[str, Any]]
PICKUP, SCATTERED = "PickupDelivery-v0", "PickupDeliveryScattered-v0"
_SWARM = ("-c", "from trainers.cli import main; main()")


def _against(what: str, speed: float, yardstick: float) -> dict[str, Any]:
    return {
        "what": what,
        "M agent-steps/s": speed / 1e6,
        "ns": 1e9 / speed,
        "x yardstick": speed / yardstick,
    }


def headline() -> Rows:
    """50 agents on one core, beside MAgent2."""
    task, rescue, erg = (
        load_task(PICKUP),
        load_task("SearchRescueScattered-v0"),
        load_task("ErgGrid-v0", agents=50),
    )
    cases = {
        "only the five dicts": work.parallel_steps(task, work.OnlyDicts(task)),
        "parallel_env": work.parallel_steps(task),
        "env (AEC)": work.aec_steps(task),
        "vector_env, 256 worlds": work.vector_steps(task),
        "swarm-qrm": work.training(task, "swarm-qrm"),
        "qas": work.training(task, "qas"),
        "swarm-crm": work.training(task, "swarm-crm"),
        "erg-q on ErgGrid-v0": work.training(erg, "erg-q"),
        "vector_env on SearchRescueScattered-v0": work.vector_steps(rescue),
        "swarm-crm on SearchRescueScattered-v0": work.training(rescue, "swarm-crm"),
    }
    with one_core():
        yardstick = peer_rate("magent2")
        yield _against("MAgent2 battle_v4", yardstick, yardstick)
        for what, case in cases.items():
            yield _against(what, rate(case), yardstick)


def sizes() -> Rows:
    """Nanoseconds an agent-step by swarm size, with one shared table."""
    for agents in (1, 50, 1_000, 100_000, 1_000_000):
        task, scattered = load_task(PICKUP, agents=agents), load_task(SCATTERED, agents=agents)
        cases = {
            "parallel_env": lambda task=task: work.parallel_steps(task),
            "vector_env": lambda task=task: work.vector_steps(task),
            "swarm-qrm": lambda task=task: work.training(task, "swarm-qrm", tables="shared"),
            "vector_env, scattered": lambda task=scattered: work.vector_steps(task),
            "swarm-crm, scattered": lambda task=scattered: work.training(task, "swarm-crm"),
            "erg-q": lambda n=agents: work.training(load_task("ErgGrid-v0", agents=n), "erg-q"),
        }
        with one_core():
            yield {"agents": agents} | {what: 1e9 / rate(make()) for what, make in cases.items()}


def stresses() -> Rows:
    """Nanoseconds an agent-step at 50 scattered agents, on tasks that each stress one thing."""
    for name, keys in work.STRESSES.items():
        task = load_task(keys)
        with one_core():
            yield {
                "task": name,
                "parallel_env": 1e9 / rate(work.parallel_steps(task)),
                "vector_env": 1e9 / rate(work.vector_steps(task)),
                "swarm-qrm": 1e9 / rate(work.training(task, "swarm-qrm", tables="shared")),
                "swarm-crm": 1e9 / rate(work.training(task, "swarm-crm")),
            }


def peers() -> Rows:
    """One agent on one core, beside another reward-machine library."""
    rows = [
        "S" + "." * 9,
        "." * 10,
        ".......a..",
        *["." * 10] * 4,
        "..b.......",
        "." * 10,
        "." * 9 + "c",
    ]
    edges = [
        {"from": i, "when": stop, "to": i + 1, "reward": i // 2} for i, stop in enumerate("abc")
    ]
    machine = {"start": 0, "success": [3], "edges": edges}
    alone = load_task(
        {"map": "\n".join(rows), "agents": 1, "moves": 4, "max_cycles": 1000, "machine": machine}
    )
    with one_core():
        rlrm = peer_rate("rlrm")
        pairs = [
            ("multiagent-rl-rm", rlrm, "swarm-qrm", rate(work.training(alone, "swarm-qrm"))),
            ("multiagent-rl-rm", rlrm, "gym_env, no learner", rate(work.gym_steps(alone))),
        ]
    for peer, theirs, what, ours in pairs:
        yield {
            "peer": peer,
            "their M/s": theirs / 1e6,
            "ours": what,
            "our M/s": ours / 1e6,
            "ratio": ours / theirs,
        }


def collisions() -> Rows:
    """100 agents on a 32x32 map that is one tenth wall, beside POGEMA."""
    random = np.random.default_rng(0)
    cells = np.where(random.random((32, 32)) < 0.1, "#", ".")
    bare = "\n".join(map("".join, cells))
    cells.flat[random.choice(np.flatnonzero(cells == "."), 100, replace=False)] = "g"
    edges = [{"from": 0, "when": "share(g) >= 1", "to": 1, "reward": 1}]
    machine = {"start": 0, "success": 1, "edges": edges}
    free = load_task({"map": "\n".join(map("".join, cells)), "agents": 100, "machine": machine})
    solid = load_task(free, collisions=True)
    feeling = load_task(solid, observe=["position", "machine_state", "neighbours"])
    cases = {
        "vector_env, no collisions": work.vector_steps(free),
        "vector_env": work.vector_steps(solid),
        "vector_env, with neighbours": work.vector_steps(feeling),
        "parallel_env, with neighbours": work.parallel_steps(feeling),
    }
    with one_core():
        yardstick = peer_rate("pogema", BENCHMARK_MAP=bare)
        yield _against("POGEMA", yardstick, yardstick)
        for what, case in cases.items():
            yield _against(what, rate(case), yardstick)


def wrapping() -> Rows:
    """Nanoseconds an agent-step that `wrap` adds to an environment that does nothing."""
    variants = {
        "plain": {},
        "shaping": {"shaping": {"scale": 1}},
        "proximity": {"gossip": {"graph": "proximity", "radius": 1}},
    }
    for agents in (10, 100, 1_000):
        with one_core():
            yield {"agents": agents} | {
                name: 1e9 / rate(work.wrapped_steps(agents, **keys))
                for name, keys in variants.items()
            }


def cores() -> Rows:
    """The gain from a second core."""
    task = load_task(PICKUP)
    for worlds in (4_096, 16_384, 65_536):
        one, two = (work.vector_steps(task, worlds, threads) for threads in (1, 2))
        gain = statistics.median(rate(two, 0.1) / rate(one, 0.1) for _ in range(REPEATS))
        yield {"what": f"vector_env, {worlds:,} worlds", "two cores over one": gain}
    for steps in (1_000_000, 10_000_000):
        compare = (*_SWARM, "compare", PICKUP, "--algo", "swarm-qrm", "--steps", steps)
        with tempfile.TemporaryDirectory() as folder:
            one, two = (
                process_cost(*compare, "--jobs", jobs, "--out", f"{folder}/{jobs}")[0]
                for jobs in (1, 2)
            )
        what = f"swarm compare, 10 seeds of {steps:,} steps, start to exit"
        yield {"what": what, "two cores over one": one / two}


def scaling() -> Rows:
    """Seconds and peak megabytes of whole commands, as one thing grows tenfold."""
    grown = {
        "10,000 cells": work.tour(side=100),
        "100,000 cells": work.tour(side=316),
        "1,000,000 cells": work.tour(side=1_000),
        "200 states": work.tour(stops=20, states=200),
        "2,000 states": work.tour(stops=20, states=2_000),
        "10,000 agents (20,000 edges)": work.tour(agents=10_000),
        "100,000 agents": work.tour(agents=100_000),
        "1,000,000 agents": work.tour(agents=1_000_000),
    }
    for name, keys in grown.items():
        with tempfile.TemporaryDirectory() as folder:
            task, run = Path(folder, "task.yaml"), Path(folder, "run")
            task.write_text(write_yaml(keys | {"deadline": 30}), "utf-8")
            train = ("train", task, "--steps", 200, "--eval-episodes", 2, "--out", run)
            row: dict[str, Any] = {"task": name}
            for command in ("check", task), train, ("render", run):
                row[f"{command[0]} s"], row[f"{command[0]} MB"] = process_cost(*_SWARM, *command)
            yield row


def waiting() -> Rows:
    """Whole `swarm train` commands with no flags, beside the smallest one."""
    zones = {(0, 0): "a", (0, 180): "b", (180, 90): "c"}
    cells = np.full((200, 200), ".")
    for (y, x), symbol in zones.items():
        cells[y : y + 20, x : x + 20] = symbol
    split = "F(share(a) > 0.4 & share(b) > 0.4 & F share(c) > 0.8)"
    tasks = {
        "the smallest: one agent, three cells": {"map": "S.g", "agents": 1, "ltl": "F g"},
        "5,000 scattered agents": load_task(SCATTERED, agents=5_000).to_dict(),
        "300 states": work.tour(side=12, stops=6, states=300, slip=0.1, max_cycles=8_000),
        "200x200 split, 10,000 agents": {
            "map": "\n".join(map("".join, cells)),
            "agents": 10_000,
            "slip": 0.05,
            "max_cycles": 1_000,
            "ltl": split,
        },
    }
    smallest = 0.0
    for name, keys in tasks.items():
        with tempfile.TemporaryDirectory() as folder:
            (task := Path(folder, "task.yaml")).write_text(write_yaml(keys), "utf-8")
            if not smallest:
                process_cost(*_SWARM, "train", task, "--out", f"{folder}/compiling")
            seconds, megabytes = process_cost(*_SWARM, "train", task, "--out", f"{folder}/run")
            result = json.loads(Path(folder, "run/result.json").read_text())
        smallest = smallest or seconds
        figures = {"seconds": seconds, "x smallest": seconds / smallest, "MB": megabytes}
        yield {"task": name, **figures, **{k: result[k] for k in ("env_steps", "success_rate")}}


def start_up() -> Rows:
    """What a command costs besides training."""
    with tempfile.TemporaryDirectory() as folder:

        def median(*arguments: object) -> float:
            costs = (
                process_cost(*(str(a).format(n) for a in arguments), NUMBA_CACHE_DIR=folder)
                for n in range(REPEATS)
            )
            return statistics.median(seconds for seconds, _ in costs)

        train = (*_SWARM, "train", "--steps", 2_000)
        yield {"what": "swarm --help", "seconds": median(*_SWARM, "--help")}
        first = process_cost(*train, PICKUP, "--out", f"{folder}/first", NUMBA_CACHE_DIR=folder)[0]
        yield {"what": "the first swarm train, which compiles", "seconds": first}
        yield {
            "what": "a later one, on another task",
            "seconds": median(*train, SCATTERED, "--out", folder + "/{}"),
        }
        loading = "import trainers.cli, trainers.runs.training, trainers.evaluation.plots"
        yield {"what": "its imports alone", "seconds": median("-c", loading)}
        yield {"what": "its evaluations, plot and GIF", "seconds": _finishing_seconds(folder)}


def _finishing_seconds(folder: str) -> float:
    from trainers import train

    costs = []
    for repeat in range(REPEATS):
        began = time.perf_counter()
        train(SCATTERED, steps=2_000, out=f"{folder}/again-{repeat}")
        costs.append(time.perf_counter() - began)
    return statistics.median(costs)
