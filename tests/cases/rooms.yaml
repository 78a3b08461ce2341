description: Sixty solid, slipping agents leave a hall for two rooms, each through a one-cell door.
map: |
  aaaaaa#SSSSSSSSS#bbbbbb
  aaaaaa#SSSSSSSSS#bbbbbb
  aaaaaa#SSSSSSSSS#bbbbbb
  aaaaaa#SSSSSSSSS#bbbbbb
  aaaaaa.SSSSSSSSS.bbbbbb
  aaaaaa#SSSSSSSSS#bbbbbb
  aaaaaa#SSSSSSSSS#bbbbbb
  aaaaaa#SSSSSSSSS#bbbbbb
  aaaaaa#SSSSSSSSS#bbbbbb
agents: 60
collisions: true
slip: 0.1
deadline: 200
machine:
  start: hall
  success: done
  edges:
    - {from: hall, when: share(a) > 45% and share(b) > 45%, to: done, reward: 1}
