# How much Swarm-HRM explores.
task: SearchRescueScattered-v0
algo: swarm-hrm
steps: 10000
params:
  epsilon: {grid: [0.1, 0.2, 0.4]}
