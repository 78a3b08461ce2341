"""VMAS's simple-spread: 3 agents in 4,096 worlds. Prints agent-steps a second."""

import time

import torch
import vmas

WORLDS, STEPS = 4096, 100

torch.set_num_threads(1)
env = vmas.make_env("simple_spread", WORLDS, device="cpu", continuous_actions=False, seed=0)
actions = [env.get_random_action(agent) for agent in env.agents]
env.step(actions)
began = time.perf_counter()
for _ in range(STEPS):
    env.step(actions)
print(STEPS * WORLDS * len(env.agents) / (time.perf_counter() - began))
