# Population-based training: weak trials restart from strong ones with changed rates.
task: SearchRescue-v0
algo: swarm-qrm
steps: 60000
iterations: 12
samples: 4
scheduler: pbt
params:
  alpha: {uniform: [0.05, 1]}
  epsilon: {uniform: [0.02, 0.5]}
