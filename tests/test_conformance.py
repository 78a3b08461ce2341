import copy
import hashlib
import json
import pickle
from functools import partial
from types import SimpleNamespace

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import ROOT, random_step
from pettingzoo import test as checks

import swarm_envs
from trainers import evaluate, make_learner

pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.parametrize("name", swarm_envs.task_names()),
]


def test_parallel_api(name):
    checks.parallel_api_test(pettingzoo.make("parallel", f"swarm_envs/{name}"), num_cycles=60)


def test_aec_api(name):
    checks.api_test(pettingzoo.make("aec", f"swarm_envs/{name}"), num_cycles=5)


def test_seeds(name):
    checks.parallel_seed_test(partial(swarm_envs.parallel_env, name), num_cycles=30)
    checks.seed_test(partial(swarm_envs.env, name), num_cycles=5)


def test_state(name):
    checks.state_test(swarm_envs.env(name), swarm_envs.parallel_env(name), num_cycles=5)


def test_render(name):
    checks.render_test(partial(swarm_envs.env, name))


def test_max_cycles(name):
    # The check fails if its four random moves end an episode, as a plant can. So seed them.
    def seeded(make, **keys):
        env = make(name, **keys)
        for number, agent in enumerate(env.possible_agents):
            env.action_space(agent).seed(number)
        return env

    makers = {kind: partial(seeded, getattr(swarm_envs, kind)) for kind in ("env", "parallel_env")}
    checks.max_cycles_test(SimpleNamespace(**makers))


def test_gymnasium_view_of_one_agent(name):
    check_env(gymnasium.make(f"swarm_envs/{name}").unwrapped)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_mid_episode_plays_on_alike(name, clone):
    env = swarm_envs.parallel_env(name, render_mode="rgb_array", slip=0.2)
    env.reset(seed=1)
    env.step(dict.fromkeys(env.agents, 0))
    env.render()
    futures = []
    for player in (env, clone(env)):
        random, states = np.random.default_rng(0), []
        for _ in range(20):
            random_step(player, random) if player.agents else player.reset()
            states.append(player.state())
        futures.append(states)
    np.testing.assert_array_equal(*futures)


def trajectory_digest(name):
    """Half of the steps follow the shortest route, so that the machine moves too."""
    env, random = swarm_envs.vector_env(name), np.random.RandomState(0)
    task, arrays, digest = env.task, env.worlds.arrays, hashlib.sha256()
    distance = np.where(task.body.steps_to_success < 0, 999, task.body.steps_to_success)
    env.reset(seed=0)
    for _ in range(300):
        ahead = distance[
            arrays.consensus.belief[0, :, None], task.grid.step_to[arrays.bodies.cell[0]]
        ]
        moves = random.randint(task.spec.moves, size=task.agents, dtype=np.int64)
        results = env.step((ahead.argmin(1) if random.rand() < 0.5 else moves)[None])
        for part in (*results[:4], arrays.consensus.estimates.round(6)):
            digest.update(part.tobytes())
    digest.update(repr((task.deadline, task.spec.max_cycles, task.shortest_steps)).encode())
    return digest.hexdigest()[:16]


def test_behaviour_changes_only_with_a_new_version(name):
    recorded = json.loads((ROOT / "tests/trajectories.json").read_text())
    assert trajectory_digest(name) == recorded[name], "give the changed task a new version"


def test_an_untrained_swarm_seldom_meets_the_deadline(name):
    env, random = swarm_envs.vector_env(name, 400), np.random.default_rng(0)
    task, playing, wins = env.task, np.ones(400, bool), 0
    env.reset(seed=0)
    for _ in range(task.deadline):
        shared_draws = random.integers(task.spec.moves, size=(400, 1)).repeat(task.agents, 1)
        ended = env.step(shared_draws)[2].all(1) & playing
        wins += task.success[env.worlds.true_states()[ended]].all(1).sum()
        playing &= ~ended
    assert wins / 400 < 0.05
    assert evaluate(make_learner(name).policy())["success_rate"] < 0.05
