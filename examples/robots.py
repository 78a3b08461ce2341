"""A trained policy on robots. Each is a process that knows only its own position and messages.

The main process stands in for the floor and the radio: it moves the robots, and pairs them up.
"""

import multiprocessing
import random

import trainers

TASK = {
    "map": "aa.......bb\naa...S...bb\n...........\n.....c.....",
    "agents": 4,
    "machine": {
        "start": "split",
        "success": "done",
        "edges": [
            {"from": "split", "when": "share(a) > 0.3 and share(b) > 0.3", "to": "regroup"},
            {"from": "regroup", "when": "share(c) > 0.9", "to": "done", "reward": 1},
        ],
    },
}
STEPS = [(0, -1), (0, 1), (-1, 0), (1, 0), (0, 0)]


def run_robot(rank, pipe):
    robot = trainers.load_policy("robots.npz").robot(rank)
    robot.reset(pipe.recv())
    while True:
        pipe.send((robot.act(), robot.state))
        pipe.send_bytes(robot.message())
        robot.receive(pipe.recv_bytes())
        robot.sense(pipe.recv())


if __name__ == "__main__":
    learner = trainers.make_learner(TASK)
    learner.advance(1000)
    learner.policy().save("robots.npz")

    pipes, places = [], [(5, 1)] * 4
    for rank, place in enumerate(places):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=run_robot, args=(rank, theirs), daemon=True).start()
        ours.send(place)
        pipes.append(ours)

    radio = random.Random(0)
    for step in range(30):
        moves, states = zip(*(pipe.recv() for pipe in pipes), strict=True)
        messages = [pipe.recv_bytes() for pipe in pipes]
        one, two, three, four = radio.sample(range(4), 4)
        partners = {one: two, two: one, three: four, four: three}
        for rank, pipe in enumerate(pipes):
            (x, y), (dx, dy) = places[rank], STEPS[moves[rank]]
            places[rank] = x + dx, y + dy
            pipe.send_bytes(messages[partners[rank]])
            pipe.send(places[rank])
        print(step, *zip(places, states, strict=True))
        if set(places) == {(5, 3)} and set(states) == {"regroup"}:
            break
