description: >-
  A random map like those of the Multi-ERG paper's experiments, with the rewards of ErgExample-v0.
  Set map.size, map.density, map.propositions, map.seed and agents. Every start has a way to the
  goal that enters no obstacle.
map: {size: 10, density: 0.3, propositions: 2, seed: 0}
agents: 3
moves: 4
scope: agent
max_cycles: 2000
machine:
  start: seek
  success: [done]
  edges:
    - {from: seek, when: goal, to: done, reward: 30}
    - {from: seek, when: obstacle, to: seek, reward: -30}
    - {from: seek, to: seek, reward: -1}
erg: {goal: goal}
gossip: {exchanges: 1, confirm: 0}
