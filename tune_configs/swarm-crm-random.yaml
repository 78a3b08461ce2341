# A random search, with a table for each agent.
task: SearchRescueScattered-v0
algo: swarm-crm
steps: 3000
samples: 8
params:
  tables: agent
  alpha: {uniform: [0.3, 1]}
  gamma: {uniform: [0.8, 0.99]}
  replays: {choice: [1, 4, 16]}
