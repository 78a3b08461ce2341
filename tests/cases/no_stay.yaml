map: |
  .......
  .a...b.
  ..S....
moves: 4
deadline: 30
machine:
  start: s
  edges:
  - {from: s, when: share(a)>0.4 and share(b)>0.4, to: done, reward: 1}
  success: [done]
