# The plain learners, with weak trials stopped early.
task: ErgExample-v0
algo: [q, sarsa, dyna-q]
steps: 8000
samples: 4
scheduler: asha
params:
  alpha: {loguniform: [0.03, 1]}
  epsilon: {uniform: [0.01, 0.3]}
