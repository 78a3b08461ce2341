description: Twelve solid couriers, each with its own machine, fetch from the east and come back.
map: |
  hSSS.....#.....p
  hSSS...........p
  hSSS..~..#.....p
  hSSS.....#......
agents: 12
scope: agent
collisions: true
zones: {h: home, p: parcel, "~": pond}
deadline: 150
machine:
  start: out
  success: done
  failure: wet
  edges:
    - {from: [out, back], when: pond, to: wet}
    - {from: out, when: parcel, to: back}
    - {from: back, when: home, to: done, reward: 1}
