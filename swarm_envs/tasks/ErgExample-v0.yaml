description: >-
  Figure 4 of the Multi-ERG paper. Three agents each seek the goal. Entering an obstacle of kind
  A, B or both costs 30, the goal pays 30, and any other step costs 1.
map: |
  ..c..@....
  ...c......
  ..c..c...b
  ....b.c..c
  .a........
  aa......ba
  ..........
  bb....aa..
  ....c.ba.a
  .....b...c
zones: {a: A, b: B, c: [A, B], "@": goal}
agents: 3
starts: [[0, 0], [0, 1], [9, 1]]
moves: 4
scope: agent
deadline: 40
machine:
  start: seek
  success: [done]
  edges:
    - {from: seek, when: goal, to: done, reward: 30}
    - {from: seek, when: A or B, to: seek, reward: -30}
    - {from: seek, to: seek, reward: -1}
erg: {goal: goal}
gossip: {exchanges: 1, confirm: 0}
