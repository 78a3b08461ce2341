map: |
  S...a...b
deadline: 40
machine:
  start: s
  edges:
  - {from: s, when: share(a)>0.3, to: x}
  - {from: s, when: share(b)>0.9, to: done, reward: 1}
  success: [done]
