"""A task under TorchRL's PettingZoo wrapper, with a shared network choosing every agent's move."""

import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import PettingZooWrapper, check_env_specs

import swarm_envs

env = PettingZooWrapper(
    swarm_envs.parallel_env("SearchRescueScattered-v0"), categorical_actions=True
)
check_env_specs(env)

network = torch.nn.Linear(env.observation_spec["agent", "observation"].shape[-1], 5)
policy = TensorDictModule(
    lambda observation: torch.distributions.Categorical(logits=network(observation)).sample(),
    in_keys=[("agent", "observation")],
    out_keys=[("agent", "action")],
)
rollout = env.rollout(20, policy, break_when_any_done=False)
print("rewards:", tuple(rollout["next", "agent", "reward"].shape))
