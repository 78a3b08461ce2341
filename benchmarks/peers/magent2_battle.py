"""MAgent2's battle_v4 through its Parallel API, step calls only. Prints agent-steps a second."""

import time

import numpy as np
from magent2.environments import battle_v4

env, random = battle_v4.parallel_env(), np.random.default_rng(0)
env.reset(seed=0)
seconds = agent_steps = 0
while seconds < 0.4:
    if not env.agents:
        env.reset()
    actions = dict(zip(env.agents, random.integers(0, 21, len(env.agents)).tolist(), strict=True))
    began = time.perf_counter()
    env.step(actions)
    seconds += time.perf_counter() - began
    agent_steps += len(actions)
print(agent_steps / seconds)
