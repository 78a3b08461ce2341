"""JaxMARL's simple-spread: 3 agents in 4,096 worlds, jitted. Prints agent-steps a second."""

import time

import jax
from jaxmarl import make

WORLDS, STEPS = 4096, 100

env = make("MPE_simple_spread_v3")
keys = jax.random.split(jax.random.PRNGKey(0), WORLDS)
_, state = jax.vmap(env.reset)(keys)
actions = {agent: jax.random.randint(keys[0], (WORLDS,), 0, 5) for agent in env.agents}
step = jax.jit(jax.vmap(env.step))
jax.block_until_ready(step(keys, step(keys, state, actions)[1], actions))
began = time.perf_counter()
for _ in range(STEPS):
    results = step(keys, state, actions)
    state = results[1]
jax.block_until_ready(results)
print(STEPS * WORLDS * len(env.agents) / (time.perf_counter() - began))
