# Boats start all over the harbour. They gather at the quay, then leave by either channel,
# keeping off the rocks.
map: |
  SSSSSSS#......
  SSqSSSS#....e.
  SSSSSSS#......
  SSSSSSSSS..rr.
  SSSS##SSS..rr.
  SSSS##SSS.....
  SSSSSSS#......
  SSSSSSS#...e..
zones: {q: quay, e: channel, r: rocks}
slip: 0.05
deadline: 60
machine:
  start: muster
  success: [at_sea]
  failure: [wrecked]
  edges:
    - {from: [muster, sail], when: share(rocks) > 0.2, to: wrecked}
    - {from: muster, when: "near(quay, 1.5) and var(x) < 2", to: sail}
    - {from: sail, when: "near(channel, 1.5)", to: at_sea, reward: 1}
