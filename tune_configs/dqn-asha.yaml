# DQN and DDQN, with weak trials stopped early.
task: PickupDelivery-v0
algo: [dqn, ddqn]
steps: 100000
samples: 3
scheduler: asha
params:
  lr: {loguniform: [3e-4, 1e-2]}
  epsilon_steps: {choice: [20000, 60000]}
