"""Other libraries' wrappers, in both scopes and across the ends of episodes."""

import copy
import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
import supersuit
from helpers import case, open_room, sequence
from pettingzoo.utils import conversions, wrappers

import swarm_envs

ROOM = {"map": "S.g\n...", "agents": 3, "max_cycles": 6, "machine": sequence("near(g, 1.2)")}
SCOPES = pytest.mark.parametrize("scope", ["swarm", "agent"])
SUPERSUIT = {
    "agent_indicator_v0": (),
    "clip_reward_v0": (),
    "delay_observations_v0": (2,),
    "dtype_v0": (np.float64,),
    "flatten_v0": (),
    "frame_skip_v0": ((1, 3),),
    "frame_stack_v1": (),
    "max_observation_v0": (2,),
    "normalize_obs_v0": (),
    "pad_action_space_v0": (),
    "pad_observations_v0": (),
    "reshape_v0": ((2, 2),),
    "reward_lambda_v0": (abs,),
    "observation_lambda_v0": (lambda seen, space: seen,),
    "action_lambda_v1": (lambda action, space: action, lambda space: space),
    "sticky_actions_v0": (0.5,),
}
# Each has a form for turns, and one with Parallel in its name.
PETTINGZOO = {
    "AgentIndicator{}V1": (),
    "ClipReward{}V1": (),
    "DelayObservation{}V1": (2,),
    "DtypeObservation{}V1": (np.float64,),
    "FlattenObservation{}V1": (),
    "FrameSkip{}V1": (2,),
    "MaxObservation{}V1": (2,),
    "NanNoop{}V1": (4,),
    "NanRandom{}V1": (),
    "PadActionSpace{}V1": (),
    "PadObservations{}V1": (),
    "RescaleObservation{}V1": (),
    "ReshapeObservation{}V1": ((2, 2),),
    "StickyAction{}V1": (0.5,),
}


def play_parallel(env, episodes=4):
    random = np.random.default_rng(0)
    for episode in range(episodes):
        env.reset(seed=episode)
        for _ in range(100):
            if not env.agents:
                break
            observations = env.step({agent: random.integers(5) for agent in env.agents})[0]
            for agent, seen in observations.items():
                assert seen.shape == env.observation_space(agent).shape
        assert not env.agents


def play_turns(env, episodes=4):
    random = np.random.default_rng(0)
    for episode in range(episodes):
        env.reset(seed=episode)
        for agent in env.agent_iter(500):
            seen, _, terminated, truncated, _ = env.last()
            assert seen.shape == env.observation_space(agent).shape
            env.step(None if terminated or truncated else random.integers(5))
        assert not env.agents


@SCOPES
@pytest.mark.parametrize("name", SUPERSUIT)
def test_supersuit(name, scope):
    wrap, arguments = getattr(supersuit, name), SUPERSUIT[name]
    play_parallel(wrap(swarm_envs.parallel_env(ROOM, scope=scope), *arguments))
    if name == "frame_skip_v0":
        arguments = (2,)  # it takes no range for turns
    play_turns(wrap(swarm_envs.env(ROOM, scope=scope), *arguments))


@SCOPES
@pytest.mark.parametrize("name", PETTINGZOO)
def test_pettingzoo(name, scope):
    parallel, turns = (getattr(wrappers, name.format(kind)) for kind in ("Parallel", ""))
    play_parallel(parallel(swarm_envs.parallel_env(ROOM, scope=scope), *PETTINGZOO[name]))
    play_turns(turns(swarm_envs.env(ROOM, scope=scope), *PETTINGZOO[name]))


@SCOPES
def test_pettingzoos_other_wrappers(scope):
    def turns():
        return swarm_envs.env(ROOM, scope=scope)

    def parallel():
        return swarm_envs.parallel_env(ROOM, scope=scope)

    play_turns(wrappers.OrderEnforcingWrapper(wrappers.AssertOutOfBoundsWrapper(turns())))
    play_turns(wrappers.TerminateIllegalWrapper(turns(), -1))
    play_turns(wrappers.MultiEpisodeEnv(turns(), 2))
    play_turns(conversions.parallel_to_aec(parallel()))
    play_parallel(wrappers.MultiEpisodeParallelEnv(parallel(), 2))
    play_parallel(wrappers.BlackDeathParallelV4(parallel()))
    play_parallel(wrappers.FrameStackV3(parallel(), 2))
    play_parallel(wrappers.FrameSkipParallelV1(parallel(), (1, 3)))
    play_parallel(conversions.aec_to_parallel(swarm_envs.env(ROOM)))
    assert wrappers.BaseWrapper(turns()).task.agents == 3


def test_an_illegal_move_ends_the_episode_under_its_wrapper():
    env = wrappers.TerminateIllegalWrapper(swarm_envs.env(case("two_walkers")), -7)
    env.reset()
    env.step(0)
    assert (env.rewards["agent_0"], all(env.terminations.values())) == (-7, True)


@SCOPES
def test_a_step_after_the_end_gives_empty_dicts(scope):
    env = swarm_envs.parallel_env(ROOM, scope=scope)
    with pytest.raises(swarm_envs.InputError, match="call reset"):
        env.step({})
    play_parallel(env, 1)
    assert env.step({}) == ({},) * 5
    batch = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.black_death_v3(env))
    batch.reset(seed=0)
    assert sum(batch.step(np.full(3, 4))[2].all() for _ in range(14)) == 2


def test_copies_of_an_unseeded_environment_are_distinct_worlds():
    env = supersuit.pettingzoo_env_to_vec_env_v1(swarm_envs.parallel_env(open_room()))
    observations, _ = supersuit.concat_vec_envs_v1(env, 3).reset()
    assert len(np.unique(observations.reshape(3, -1), axis=0)) == 3


@pytest.mark.parametrize("make", [swarm_envs.parallel_env, swarm_envs.env, swarm_envs.vector_env])
@pytest.mark.parametrize("seed", [None, 0])
def test_copies_of_a_started_environment_are_exact(make, seed):
    env = make(open_room())
    env.reset(seed=seed)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env]
    for each in copies:
        each.reset()
    assert len({each.state().tobytes() for each in copies}) == 1


@SCOPES
def test_torchrl_takes_both_scopes(scope):
    from torchrl.envs import PettingZooWrapper

    env = swarm_envs.parallel_env(case("two_walkers"), scope=scope, max_cycles=9)
    wrapped = PettingZooWrapper(
        env, categorical_actions=True, use_mask=scope == "agent", done_on_any=False
    )
    wrapped.set_seed(0)
    rollout = wrapped.rollout(40, break_when_any_done=False)
    assert rollout["next", "done"].sum() >= 4


@SCOPES
@pytest.mark.parametrize("agents", [1, 2])
def test_gymnasiums_vector_wrappers_work_on_the_flat_view(scope, agents):
    task = {"map": "..g", "starts": [[0, 0], [1, 0]], "machine": sequence("g")}
    flat = swarm_envs.vector_env(task, 3, flat=True, scope=scope, agents=agents)
    counted = gymnasium.wrappers.vector.RecordEpisodeStatistics(flat)
    env = gymnasium.wrappers.vector.NormalizeReward(counted)
    assert env.observation_space.contains(env.reset(seed=0)[0])
    for _ in range(6):  # two episodes of two steps, each followed by a reset
        assert env.step(np.full(3 * agents, 3))[1].shape == (3 * agents,)
    assert list(counted.return_queue) == [1] * 6 * agents
    assert flat.metadata["render_fps"] == flat.batch.metadata["render_fps"] == 5


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_threaded_batch_steps_in_a_forked_child():
    env = swarm_envs.vector_env("PickupDelivery-v0", 2000, threads=2)
    env.reset(seed=0)
    child = multiprocessing.get_context("fork").Process(target=env.reset)
    child.start()
    child.join(30)
    finished = child.exitcode
    child.kill()
    assert finished == 0
