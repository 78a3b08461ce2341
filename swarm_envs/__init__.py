"""Swarm environments whose mechanics include a reward machine and a gossip channel."""

from swarm_envs.envs.node import Node
from swarm_envs.envs.registry import env, gym_env, parallel_env, register_tasks, vector_env
from swarm_envs.envs.wrapped import wrap
from swarm_envs.machine.reward_machine import RewardMachine
from swarm_envs.support.errors import InputError
from swarm_envs.task.loading import load_task, task_names
from swarm_envs.task.task import Task

__all__ = [
    "InputError",
    "Node",
    "RewardMachine",
    "Task",
    "env",
    "gym_env",
    "load_task",
    "parallel_env",
    "task_names",
    "vector_env",
    "wrap",
]

register_tasks()
