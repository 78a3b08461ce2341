description: >-
  A queue. The bridge gives way under more than a quarter of the swarm, so the swarm must cross a
  few at a time.
map: |
  SSSS..###......
  SSSS..###..ccc.
  SSSS..bbb..ccc.
  SSSS..###..ccc.
  SSSS..###......
zones: {b: bridge, c: camp}
agents: 60
slip: 0.1
deadline: 60
machine:
  start: cross
  success: [done]
  failure: [collapsed]
  edges:
    - {from: cross, when: share(bridge) > 25%, to: collapsed}
    - {from: cross, when: share(camp) > 90%, to: done, reward: 1}
