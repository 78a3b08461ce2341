# The three ERG controllers, as in the paper and with planning.
task: ErgExample-v0
algo: [erg-q, erg-sarsa, erg-dyna-q]
steps: 2000
params:
  planning: {grid: [false, true]}
