"""The learners as RLlib algorithms. Only this package imports Ray and Torch."""

from importlib.util import find_spec

from swarm_envs.support.errors import InputError

if not (find_spec("ray") and find_spec("torch")):

    class MissingExtraError(InputError, ImportError):
        """The command reports it as bad input, and Python code can catch it as usual."""

    raise MissingExtraError(
        "this needs Ray and Torch, which the `rllib` extra installs: "
        "run `pip install '.[rllib]'` in the swarm-envs checkout"
    )

from trainers.rllib.cluster import start_ray
from trainers.rllib.configs import (
    ERGQ,
    QAS,
    ERGQConfig,
    QASConfig,
    QLearning,
    QLearningConfig,
    SwarmCRM,
    SwarmCRMConfig,
    SwarmDQN,
    SwarmDQNConfig,
    SwarmHRM,
    SwarmHRMConfig,
    SwarmQRM,
    SwarmQRMConfig,
)
from trainers.rllib.envs import MODULE_ID, SwarmMultiAgentEnv, one_shared_module
from trainers.rllib.module import TableModule

__all__ = [
    "ERGQ",
    "MODULE_ID",
    "QAS",
    "ERGQConfig",
    "QASConfig",
    "QLearning",
    "QLearningConfig",
    "SwarmCRM",
    "SwarmCRMConfig",
    "SwarmDQN",
    "SwarmDQNConfig",
    "SwarmHRM",
    "SwarmHRMConfig",
    "SwarmMultiAgentEnv",
    "SwarmQRM",
    "SwarmQRMConfig",
    "TableModule",
    "one_shared_module",
    "start_ray",
]
