"""What a new learner subclasses. Stored RLlib checkpoints name this path too."""

from trainers.base.learner import Learner
from trainers.base.params import Params

__all__ = ["Learner", "Params"]
