description: >-
  Case Study 2 of the Swarm-QRM paper. The swarm gathers at the survivors and brings them to
  either safe place. It fails if over a fifth of it stands in fire, and a stop counts only
  while the variance on each axis is under 2.
map: |
  S...........
  .........a..
  ............
  ............
  ....fff.....
  ....fff..f..
  ....fff.....
  ............
  ............
  .b...f...v..
  ............
  ............
zones: {v: survivors, a: safe_north, b: safe_west, f: fire}
deadline: 40
propositions:
  found: near(survivors, 1.5)
  safe: near(safe_north, 1.5) or near(safe_west, 1.5)
  tight: var(x) < 2 and var(y) < 2
  burning: share(fire) > 0.2
machine:
  start: search
  success: [saved]
  failure: [lost]
  edges:
    - {from: [search, rescue], when: burning, to: lost}
    - {from: search, when: found and tight, to: rescue}
    - {from: rescue, when: safe and tight, to: saved, reward: 1}
gossip: {exchanges: 1, confirm: 0}
