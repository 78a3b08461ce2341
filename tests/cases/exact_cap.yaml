map: |
  S...b...g
deadline: 60
machine:
  start: s
  edges:
  - {from: s, when: share(b)>4%, to: lost}
  - {from: s, when: share(g)>95%, to: done, reward: 1}
  success: [done]
  failure: [lost]
