"""Stable-Baselines3's PPO learns a two-stage task that is laid over mpe2's simple_spread.

An argument sets the number of agent-steps to train for.
"""

import sys

import numpy as np
import supersuit
import torch
from mpe2 import simple_spread_v4
from stable_baselines3 import PPO

import swarm_envs

TASK = {
    "zones": {
        "dock": {"circle": {"centre": [0.8, 0.8], "radius": 0.4}},
        "depot": {"box": [[-1.2, 0.4], [-0.4, 1.2]]},
    },
    "machine": {
        "start": "fetch",
        "success": "done",
        "edges": [
            {"from": "fetch", "when": "dock", "to": "carry"},
            {"from": "carry", "when": "share(depot) > 0.7", "to": "done", "reward": 1},
        ],
    },
    "shaping": {"scale": 10, "gamma": 1},
}


def make():
    inner = simple_spread_v4.parallel_env(N=4, max_cycles=80)
    return swarm_envs.wrap(inner, TASK, sense=lambda agent, observation: observation[2:4])


def success_rate(choose, episodes=100):
    env, wins = make(), 0
    for seed in range(10_000, 10_000 + episodes):
        observations, _ = env.reset(seed=seed)
        while env.agents:
            moves = choose(np.array([observations[agent] for agent in env.agents]))
            observations, *_ = env.step(dict(zip(env.agents, moves, strict=True)))
        wins += env.succeeded()
    return wins / episodes


torch.set_num_threads(1)
torch.manual_seed(0)  # SuperSuit's wrapper does not take PPO's `seed`
np.random.seed(0)
env = supersuit.pettingzoo_env_to_vec_env_v1(make())
env = supersuit.concat_vec_envs_v1(env, 4, base_class="stable_baselines3")
env.venv.reset(seed=0)

model = PPO("MlpPolicy", env, n_steps=128, batch_size=256, gamma=0.9, learning_rate=1e-3)
model.learn(int(sys.argv[1]) if sys.argv[1:] else 200_000)
print(f"random moves: {success_rate(lambda seen: np.random.randint(5, size=len(seen))):.0%}")
print(f"PPO: {success_rate(lambda seen: model.predict(seen)[0]):.0%}")
