map: |
  S..k#....
  ....D...g
  ...j#....
deadline: 60
machine:
  start: s
  edges:
  - {from: s, when: share(D)>0, to: lost}
  - {from: s, when: share(k)>0.4 and share(j)>0.4, to: t}
  - {from: t, when: share(g)>0.9, to: done, reward: 1}
  success: [done]
  failure: [lost]
