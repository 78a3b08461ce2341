"""Your own task, from a file to a GIF, and the trained policy in your own loop."""

from pathlib import Path

import swarm_envs
import trainers

result = trainers.train(Path(__file__).with_name("harbour.yaml"), steps=5_000)
print(f"success: {result['success_rate']:.0%}, animation: {result['out']}/episode.gif")

policy = trainers.load_policy(result["out"])
env = swarm_envs.parallel_env(policy.task, render_mode="ansi")
team = policy.team(env)
observations, _ = env.reset(seed=0)
while env.agents:
    observations, rewards, *_ = env.step(team.act(observations))
print(env.render())
