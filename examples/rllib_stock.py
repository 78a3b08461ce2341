"""RLlib's own PPO and DQN on a task, through its stock runners."""

from pathlib import Path

from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig

from trainers.rllib import SwarmMultiAgentEnv, one_shared_module, start_ray

start_ray()
task = {"task": "PickupDelivery-v0", "agents": 10, "max_cycles": 50}
configs = {
    "ppo": PPOConfig().training(train_batch_size_per_learner=200, num_epochs=2),
    # DQN's default buffer does not take several agents.
    "dqn": DQNConfig()
    .training(
        replay_buffer_config={"type": "MultiAgentEpisodeReplayBuffer"},
        num_steps_sampled_before_learning_starts=50,
    )
    .env_runners(rollout_fragment_length=5)
    .reporting(min_sample_timesteps_per_iteration=100),
}
for name, config in configs.items():
    config.environment(SwarmMultiAgentEnv, env_config=task).multi_agent(**one_shared_module())
    algorithm = config.env_runners(num_env_runners=0).build_algo()
    result = algorithm.train()
    print(name, "return:", result["env_runners"]["episode_return_mean"])
    algorithm.save_to_path(Path(f"runs/stock-{name}").resolve())
    algorithm.stop()
