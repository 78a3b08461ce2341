"""Our step in JAX, for tasks whose propositions are each `near` one cell, without confirming.

It reads the task's tables from BENCHMARK_TASK, writes statistics beside them for the caller to
check, and prints agent-steps a second: the best over batch sizes, generators and ways to gossip.
"""

import json
import os
import time
from itertools import product
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

PATH = Path(os.environ["BENCHMARK_TASK"])
TASK = json.loads(PATH.read_text())
AGENTS, EXCHANGES, SLIP, STEPS = TASK["agents"], TASK["exchanges"], TASK["slip"], 100
STEP_TO, STARTS, FIRST, NEIGHBOURS, TARGET, REWARD, FINAL = (
    jnp.array(TASK[key])
    for key in ("step_to", "starts", "first", "neighbours", "target", "reward", "final")
)
WIDTH, FARTHEST = TASK["width"], np.array([TASK["width"] - 1, TASK["height"] - 1], np.float32)


def place(cells):
    return jnp.stack([cells % WIDTH, cells // WIDTH]).astype(jnp.float32)


def label(means):
    near = (
        (jnp.abs(means[0] - x) < radius) & (jnp.abs(means[1] - y) < radius)
        for x, y, radius in TASK["near"]
    )
    return sum(flag.astype(jnp.int32) << bit for bit, flag in enumerate(near))


def reset(draws):
    cells = STARTS[(draws * len(STARTS)).astype(jnp.int32)]
    return cells, place(cells), jnp.zeros(AGENTS, jnp.int32), jnp.int32(0), jnp.int32(0)


def average_by_scatter(estimates, pair):
    return estimates.at[:, pair].set(estimates[:, pair].mean(1, keepdims=True)), None


def average_by_mask(estimates, pair):
    met = (jnp.arange(AGENTS) == pair[0]) | (jnp.arange(AGENTS) == pair[1])
    return jnp.where(met, estimates[:, pair].mean(1, keepdims=True), estimates), None


def step(average, world, actions, calls, draws):
    """One draw for each agent serves its slip or, once the episode is over, its start."""
    cells, estimates, beliefs, state, clock = world
    callers = (calls[0] * AGENTS).astype(jnp.int32)
    offsets = (calls[1] * (FIRST[callers + 1] - FIRST[callers])).astype(jnp.int32)
    pairs = jnp.stack([callers, NEIGHBOURS[FIRST[callers] + offsets]], 1)
    estimates = jax.lax.scan(average, estimates, pairs)[0]
    if SLIP:
        actions = jnp.where(draws < SLIP, (draws / SLIP * 5).astype(jnp.int32), actions)
    moved = STEP_TO[cells, actions]
    estimates = estimates + place(moved) - place(cells)
    truth = label(place(moved).mean(1))
    stepped = moved, estimates, TARGET[beliefs, label(estimates)], TARGET[state, truth], clock + 1
    is_over = FINAL[state] | (clock >= TASK["max_cycles"])
    world = jax.tree.map(lambda new, old: jnp.where(is_over, new, old), reset(draws), stepped)
    seen = jnp.concatenate([place(world[0]).T / FARTHEST, jax.nn.one_hot(world[2], len(FINAL))], 1)
    return world, (seen, jnp.full(AGENTS, jnp.where(is_over, 0.0, REWARD[state, truth])))


def player(count, average):
    every_world = jax.vmap(lambda *arguments: step(average, *arguments))

    def one_step(carry, actions):
        worlds, _, key = carry
        key, calling, moving = jax.random.split(key, 3)
        calls = jax.random.uniform(calling, (count, 2, EXCHANGES))
        is_drawn = SLIP or len(STARTS) > 1
        draws = jax.random.uniform(moving, actions.shape) if is_drawn else jnp.zeros(actions.shape)
        worlds, outputs = every_world(worlds, actions.astype(jnp.int32), calls, draws)
        return (worlds, outputs, key), None

    @jax.jit
    def play(key, actions):
        worlds = jax.vmap(reset)(jax.random.uniform(key, (count, AGENTS)))
        outputs = jnp.zeros((count, AGENTS, 2 + len(FINAL))), jnp.zeros((count, AGENTS))
        return jax.lax.scan(one_step, (worlds, outputs, key), actions)[0]

    return play


rates = []
for count, generator, average in product(
    (64, 1024), ("threefry2x32", "rbg"), (average_by_scatter, average_by_mask)
):
    play, key = player(count, average), jax.random.key(0, impl=generator)
    moves = jnp.array(np.random.default_rng(0).integers(0, 5, (STEPS, count, AGENTS), np.uint8))
    (cells, estimates, beliefs, *_), *_ = jax.block_until_ready(play(key, moves))
    for _ in range(3):
        began = time.perf_counter()
        jax.block_until_ready(play(key, moves))
        rates.append(moves.size / (time.perf_counter() - began))

places = np.array(jax.vmap(place)(cells))
error = np.square(estimates - places.mean(2, keepdims=True)).mean()
statistics = {"x": places[:, 0].mean(), "error": error, "belief": beliefs.mean()}
PATH.with_suffix(".out").write_text(json.dumps({k: float(v) for k, v in statistics.items()}))
print(max(rates))
