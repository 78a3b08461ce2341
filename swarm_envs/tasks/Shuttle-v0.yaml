description: >-
  The swarm visits the dock, the yard, the dock again and the yard again. The last two legs see
  no new label, so a set of labels cannot tell them apart.
map: |
  S.......
  ......k.
  ........
  ..###...
  ........
  ........
  .y......
  ........
zones: {k: dock, y: yard}
deadline: 44
propositions:
  at_dock: near(dock, 1.5)
  at_yard: near(yard, 1.5)
machine:
  start: load
  success: [done]
  edges:
    - {from: load, when: at_dock, to: haul}
    - {from: haul, when: at_yard, to: reload}
    - {from: reload, when: at_dock, to: haul_again}
    - {from: haul_again, when: at_yard, to: done, reward: 1}
gossip: {exchanges: 1, confirm: 0}
