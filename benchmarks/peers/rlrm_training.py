"""multiagent-rl-rm: one agent, counterfactual Q-learning, three stops on an open 10x10 grid.

Prints steps a second. There is no logging, rendering or copying in the loop.
"""

import time

from multiagent_rlrm.environments.frozen_lake import (
    action_encoder_frozen_lake,
    detect_event,
    ma_frozen_lake,
    state_encoder_frozen_lake,
)
from multiagent_rlrm.learning_algorithms.qlearning import QLearning
from multiagent_rlrm.multi_agent.agent_rl import AgentRL
from multiagent_rlrm.multi_agent.reward_machine import RewardMachine
from multiagent_rlrm.multi_agent.wrappers.rm_environment_wrapper import RMEnvironmentWrapper

STOPS = [(7, 2), (2, 7), (9, 9)]

lake = ma_frozen_lake.MultiAgentFrozenLake(width=10, height=10, holes=[])
agent = AgentRL("solo", lake)
agent.set_initial_position(0, 0)
agent.add_state_encoder(state_encoder_frozen_lake.StateEncoderFrozenLake(agent))
agent.add_action_encoder(action_encoder_frozen_lake.ActionEncoderFrozenLake(agent))
edges = {(f"state{i}", stop): (f"state{i + 1}", int(i == 2)) for i, stop in enumerate(STOPS)}
machine = RewardMachine(edges, detect_event.PositionEventDetector(set(STOPS)))
agent.set_reward_machine(machine)
lake.add_agent(agent)
agent.set_learning_algorithm(
    QLearning(
        state_space_size=100 * machine.numbers_state(),
        action_space_size=4,
        learning_rate=1,
        gamma=0.9,
        action_selection="greedy",
        epsilon_start=0.1,
        epsilon_end=0.1,
        epsilon_decay=1,
        qtable_init=1,
        use_qrm=True,
    )
)
env = RMEnvironmentWrapper(lake, [agent])

steps, began = 0, time.perf_counter()
while time.perf_counter() - began < 1:
    env.reset(0)
    over = False
    while not over:
        state = dict(lake.get_state(agent))
        action = agent.select_action(state)
        states, rewards, ended, cut, infos = env.step({"solo": action})
        over = ended["solo"] or cut["solo"]
        agent.update_policy(
            state, action, rewards["solo"], states["solo"], over, infos=infos["solo"]
        )
        steps += 1
print(steps / (time.perf_counter() - began))
