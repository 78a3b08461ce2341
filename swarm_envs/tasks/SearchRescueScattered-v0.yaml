description: >-
  SearchRescue-v0 with agents starting on any plain cell, and a tenth of moves slipping.
map: |
  SSSSSSSSSSSS
  SSSSSSSSSaSS
  SSSSSSSSSSSS
  SSSSSSSSSSSS
  SSSSfffSSSSS
  SSSSfffSSfSS
  SSSSfffSSSSS
  SSSSSSSSSSSS
  SSSSSSSSSSSS
  SbSSSfSSSvSS
  SSSSSSSSSSSS
  SSSSSSSSSSSS
zones: {v: survivors, a: safe_north, b: safe_west, f: fire}
slip: 0.1
deadline: 66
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
gossip: {exchanges: agents/2, confirm: auto, patience: 0}
