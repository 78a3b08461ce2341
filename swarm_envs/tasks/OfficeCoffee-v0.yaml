description: >-
  The Office world of Toro Icarte et al. (2018). Without stepping on a plant,
  fetch coffee and bring it to the office.
map: |
  ............
  ....n..n....
  ...f........
  ............
  .n..g.....n.
  ............
  ........f...
  ..S.n..n....
  ............
zones: {f: coffee, g: office, n: plant}
walls: [
  [[2, 0], [3, 0]], [[2, 2], [3, 2]], [[2, 3], [3, 3]], [[2, 4], [3, 4]], [[2, 5], [3, 5]],
  [[2, 6], [3, 6]], [[2, 8], [3, 8]], [[5, 0], [6, 0]], [[5, 2], [6, 2]], [[5, 3], [6, 3]],
  [[5, 4], [6, 4]], [[5, 5], [6, 5]], [[5, 6], [6, 6]], [[5, 8], [6, 8]], [[8, 0], [9, 0]],
  [[8, 2], [9, 2]], [[8, 3], [9, 3]], [[8, 4], [9, 4]], [[8, 5], [9, 5]], [[8, 6], [9, 6]],
  [[8, 8], [9, 8]], [[0, 2], [0, 3]], [[2, 2], [2, 3]], [[3, 2], [3, 3]], [[5, 2], [5, 3]],
  [[6, 2], [6, 3]], [[8, 2], [8, 3]], [[9, 2], [9, 3]], [[11, 2], [11, 3]], [[0, 5], [0, 6]],
  [[2, 5], [2, 6]], [[3, 5], [3, 6]], [[4, 5], [4, 6]], [[5, 5], [5, 6]], [[6, 5], [6, 6]],
  [[7, 5], [7, 6]], [[8, 5], [8, 6]], [[9, 5], [9, 6]], [[11, 5], [11, 6]],
]
agents: 1
moves: 4
max_cycles: 1000
deadline: 30
machine:
  start: empty
  success: [done]
  failure: [broken]
  edges:
    - {from: [empty, has_coffee], when: plant, to: broken}
    - {from: empty, when: coffee, to: has_coffee}
    - {from: has_coffee, when: office, to: done, reward: 1}
gossip: {exchanges: 1, confirm: 0}
