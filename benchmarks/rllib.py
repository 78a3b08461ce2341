"""RLlib's routes beside the bare loops."""

import logging
import time
import warnings

from benchmarks.clock import rate
from benchmarks.suites import PICKUP, Rows
from trainers import make_learner


def rllib() -> Rows:
    """Environment steps a second at 50 agents, and three for erg-q."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    from trainers.rllib import SwarmMultiAgentEnv, start_ray
    from trainers.rllib.configs import CONFIGS
    from trainers.rllib.dqn import DQNParams, stock_config

    start_ray()
    for algo, task in (
        ("swarm-qrm", PICKUP),
        ("qas", PICKUP),
        ("swarm-crm", PICKUP),
        ("erg-q", "ErgGrid-v0"),
    ):
        algorithm, learner = CONFIGS[algo][0]().task(task).build_algo(), make_learner(task, algo)
        steps = algorithm.train()["env_steps"]
        ours = rate(lambda algorithm=algorithm, steps=steps: algorithm.train() and steps, 0.5)
        bare = rate(lambda learner=learner, steps=steps: learner.advance(steps) or steps, 0.5)
        yield {
            "what": f"Algorithm.train(), {algo}",
            "steps/s": ours,
            "beside": "its bare loop",
            "its steps/s": bare,
            "ratio": ours / bare,
        }

    settings = {"learning_starts": 100}
    learner = make_learner(PICKUP, "ddqn", 0, settings)
    learner.advance(200)
    ours = rate(lambda: learner.advance(100) or 100)
    config = stock_config(DQNParams(**settings), double=True)
    config.environment(
        SwarmMultiAgentEnv,
        env_config={"task": learner.task.to_dict(), "observe": ["position", "label_history"]},
    )
    stock = config.reporting(min_sample_timesteps_per_iteration=200).build_algo()
    before, began = stock.train()["num_env_steps_sampled_lifetime"], time.perf_counter()
    steps = [stock.train()["num_env_steps_sampled_lifetime"] for _ in range(4)][-1] - before
    theirs = steps / (time.perf_counter() - began)
    yield {
        "what": "ddqn",
        "steps/s": ours,
        "beside": "the stock route",
        "its steps/s": theirs,
        "ratio": ours / theirs,
    }
