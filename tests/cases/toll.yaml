map: |
  S...m...g
deadline: 60
machine:
  start: s
  edges:
  - {from: s, when: share(g)>0.9, to: done, reward: 10}
  - {from: s, when: share(m)>0.2, to: s, reward: -1}
  success: [done]
