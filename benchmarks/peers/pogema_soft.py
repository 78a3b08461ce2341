"""POGEMA's soft collisions on a map given as text, step calls only. Prints agent-steps a second."""

import os
import time

import numpy as np
from pogema import GridConfig, pogema_v0

AGENTS = 100
config = GridConfig(
    map=os.environ["BENCHMARK_MAP"],
    num_agents=AGENTS,
    obs_radius=1,
    collision_system="soft",
    on_target="nothing",
    max_episode_steps=500,
    seed=0,
)
env, random = pogema_v0(config), np.random.default_rng(0)
env.reset()
seconds = agent_steps = 0
while seconds < 0.4:
    actions = random.integers(0, 5, AGENTS).tolist()
    began = time.perf_counter()
    truncated = env.step(actions)[3]
    seconds += time.perf_counter() - began
    agent_steps += AGENTS
    if all(truncated):
        env.reset()
print(agent_steps / seconds)
