map: |
  S..#..g
  ...D...
  p..#...
agents: 2
deadline: 50
machine:
  start: s
  edges:
  - {from: s, when: share(p)>0.4, to: t}
  - {from: s, when: share(D)>0, to: lost}
  - {from: t, when: share(D)>0 and share(p)<0.4, to: lost}
  - {from: t, when: share(g)>0.4, to: done, reward: 1}
  success: [done]
  failure: [lost]
