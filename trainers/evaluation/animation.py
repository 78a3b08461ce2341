"""A policy's episode as a GIF."""

import os
from typing import BinaryIO

from swarm_envs.render import FRAMES_PER_SECOND
from swarm_envs.render.picture import Painter
from swarm_envs.support.files import replacing
from trainers.base.crowd_policy import CrowdPolicy
from trainers.base.formation_policy import FormationPolicy
from trainers.base.policy import Policy
from trainers.base.rollout import rollout

_MOST_FRAMES = 80


def write_gif(policy: Policy, path: str | os.PathLike[str], seed: int = 0) -> int:
    """Animate the first evaluation episode, whether it goes well or not. Returns its steps."""
    with replacing(path) as file:
        return animate(policy, file, seed)


def animate(policy: Policy, file: BinaryIO, seed: int = 0) -> int:
    steps = sum(1 for _ in rollout(policy, seed, [0])) - 1
    posts = policy.plan.posts.tolist() if isinstance(policy, FormationPolicy | CrowdPolicy) else []
    stride, painter = -(-steps // _MOST_FRAMES), Painter(policy.task, posts)
    first, *rest = (
        painter.paint(worlds)
        for step, (worlds, _) in enumerate(rollout(policy, seed, [0]))
        if step % stride == 0 or step == steps
    )
    durations = [800] + [1000 // FRAMES_PER_SECOND] * (len(rest) - 1) + [1500]
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False
    )
    return steps
