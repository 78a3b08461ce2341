"""One Algorithm and one AlgorithmConfig for each family of learners."""

from typing import ClassVar

from trainers.rllib.algorithm import SwarmAlgorithm
from trainers.rllib.config import SwarmConfig


class SwarmQRM(SwarmAlgorithm):
    config_name = f"{__name__}:SwarmQRMConfig"


class SwarmQRMConfig(SwarmConfig):
    algorithm = SwarmQRM
    learners_by_name: ClassVar = {"q": "swarm-qrm"}


class QAS(SwarmAlgorithm):
    config_name = f"{__name__}:QASConfig"


class QASConfig(SwarmConfig):
    algorithm = QAS
    learners_by_name: ClassVar = {"q": "qas"}


class SwarmCRM(SwarmAlgorithm):
    config_name = f"{__name__}:SwarmCRMConfig"


class SwarmCRMConfig(SwarmConfig):
    algorithm = SwarmCRM
    learners_by_name: ClassVar = {"q": "swarm-crm"}


class SwarmHRM(SwarmAlgorithm):
    config_name = f"{__name__}:SwarmHRMConfig"


class SwarmHRMConfig(SwarmConfig):
    algorithm = SwarmHRM
    learners_by_name: ClassVar = {"q": "swarm-hrm"}


class ERGQ(SwarmAlgorithm):
    config_name = f"{__name__}:ERGQConfig"


class ERGQConfig(SwarmConfig):
    algorithm = ERGQ
    learners_by_name: ClassVar = {"q": "erg-q", "sarsa": "erg-sarsa", "dyna-q": "erg-dyna-q"}


class QLearning(SwarmAlgorithm):
    config_name = f"{__name__}:QLearningConfig"


class QLearningConfig(SwarmConfig):
    algorithm = QLearning
    learners_by_name: ClassVar = {"q": "q", "sarsa": "sarsa", "dyna-q": "dyna-q"}


class SwarmDQN(SwarmAlgorithm):
    """RLlib's DQN learner, fed from arrays. Its module is the greedy policy as a table."""

    config_name = f"{__name__}:SwarmDQNConfig"


class SwarmDQNConfig(SwarmConfig):
    algorithm = SwarmDQN
    learners_by_name: ClassVar = {"dqn": "dqn", "ddqn": "ddqn"}


# For each `swarm train` name, its config and the `learner` option.
CONFIGS = {
    algo: (config, learner)
    for config in SwarmConfig.__subclasses__()
    for learner, algo in config.learners_by_name.items()
}
