# The grid that chose Swarm-QRM's defaults.
task: PickupDelivery-v0
algo: swarm-qrm
steps: 40000
params:
  alpha: {grid: [0.1, 0.5, 1]}
  epsilon: {grid: [0.1, 0.3]}
  initial_value: {grid: [0, 1]}
