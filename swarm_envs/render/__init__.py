"""Show a world as a picture or as text."""

import sys
import time
from functools import cached_property
from typing import Any

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.render.text import world_text
from swarm_envs.support.errors import InputError, unknown
from swarm_envs.task.task import Task
from swarm_envs.task.worlds import Worlds

RENDER_MODES = ["human", "rgb_array", "ansi"]
FRAMES_PER_SECOND = 5


class Display:
    """One render mode. `human` animates in the terminal, so it needs no window system."""

    def __init__(self, task: Task, mode: str | None) -> None:
        if mode is not None and mode not in RENDER_MODES:
            raise InputError(unknown("render_mode", mode, RENDER_MODES))
        self._task, self._mode = task, mode

    @cached_property
    def _painter(self) -> Any:
        from swarm_envs.render.picture import Painter

        return Painter(self._task)

    def show(self, worlds: Worlds, index: int = 0) -> Array | str | None:
        if self._mode is None:
            raise InputError(f"render() needs a render_mode: one of {', '.join(RENDER_MODES)}")
        if self._mode == "rgb_array":
            return np.array(self._painter.paint(worlds, index).convert("RGB"))
        if self._mode == "ansi":
            return world_text(worlds, index, colour=True)
        if sys.stdout.isatty():
            print("\x1b[H\x1b[J" + world_text(worlds, index, colour=True), flush=True)
            time.sleep(1 / FRAMES_PER_SECOND)
        else:
            print(world_text(worlds, index, colour=False))
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        return Display, (self._task, self._mode)
