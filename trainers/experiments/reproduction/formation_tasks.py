"""Random tasks that need formations, to measure Swarm-CRM on maps and guards that nobody chose.

Each guard's thresholds are a little inside the moments of a random formation, so it can be met.
"""

from collections.abc import Callable
from string import ascii_lowercase
from typing import Any

import numpy as np
from scipy import ndimage, stats

from swarm_envs.core.arrays import Array
from swarm_envs.task.loading import load_task
from swarm_envs.task.task import Task

KINDS = ("split", "spread", "line", "diagonal", "skew", "surround", "gather")
_INSIDE = 0.8  # a threshold, as a share of what the formation has
_STAGES = 3


def formation_task(seed: int) -> Task:
    """14 to 22 cells a side, with walls. 60 slipping agents start anywhere. Three guards."""
    random = np.random.RandomState(seed)
    drawing = _Drawing(random)
    guards = [getattr(drawing, kind)() for kind in random.choice(KINDS, _STAGES, replace=False)]
    edges = [
        {"from": stage, "when": guard, "to": stage + 1, "reward": int(stage == _STAGES - 1)}
        for stage, guard in enumerate(guards)
    ]
    data = {
        "name": f"formations-{seed}",
        "map": "\n".join(map("".join, drawing.cells)),
        "agents": 60,
        "slip": 0.1,
        "deadline": 6 * len(drawing.cells) + 10,
        "machine": {"start": 0, "success": _STAGES, "edges": edges},
    }
    return load_task(data)


class _Drawing:
    """A map, and a method for each of the kinds, which adds any zones and returns a guard."""

    def __init__(self, random: np.random.RandomState) -> None:
        self._random, self._symbols = random, iter(ascii_lowercase)
        side = random.randint(14, 23)
        while True:
            self.cells = np.full((side, side), ".")
            for _ in range(random.randint(3, 8)):
                y, x, length = random.randint(side), random.randint(side), random.randint(3, 10)
                across = random.rand() < 0.5
                self.cells[np.s_[y, x : x + length] if across else np.s_[y : y + length, x]] = "#"
            if ndimage.label(self.cells == ".")[1] == 1:
                return

    def _zone(self, smallest: int, rim: int = 0) -> str:
        """A square of floor, with that much floor round it."""
        while True:
            size = self._random.randint(smallest, 4)
            y, x = self._random.randint(rim, len(self.cells) - size - rim + 1, size=2)
            if (self.cells[y - rim : y + size + rim, x - rim : x + size + rim] == ".").all():
                self.cells[y : y + size, x : x + size] = symbol = next(self._symbols)
                return symbol

    def _formation(self, fits: Callable[[Array, Array], Any]) -> tuple[Array, Array]:
        """The x and y of 60 agents on two to four posts, which are spread out along x and fit."""
        ys, xs = np.nonzero(self.cells != "#")
        while True:
            posts = self._random.randint(len(xs), size=self._random.randint(2, 5))
            held = posts.repeat(
                self._random.multinomial(60, self._random.dirichlet([3] * len(posts)))
            )
            if xs[held].var() > 8 and fits(xs[held], ys[held]):
                return xs[held], ys[held]

    def split(self) -> str:
        shares = self._random.dirichlet([5] * self._random.randint(2, 4))
        return " and ".join(f"share({self._zone(2)}) > {_INSIDE * share:.2f}" for share in shares)

    def spread(self) -> str:
        x, y = self._formation(lambda x, y: y.var() > 8)
        return f"var(x) > {_INSIDE * x.var():.1f} and var(y) > {_INSIDE * y.var():.1f}"

    def line(self) -> str:
        x, y = self._formation(lambda x, y: y.var() == 0)
        return (
            f"var(x) > {_INSIDE * x.var():.1f} and var(y) < 1 and {y[0] - 1} < mean(y) < {y[0] + 1}"
        )

    def diagonal(self) -> str:
        x, _ = self._formation(lambda x, y: (x - y).var() == 0)
        return f"var(x) > {_INSIDE * x.var():.1f} and var(x - y) < 1.5"

    def skew(self) -> str:
        x, _ = self._formation(lambda x, y: abs(stats.skew(x)) > 0.7)
        sign = ">" if stats.skew(x) > 0 else "<"
        return f"skew(x) {sign} {_INSIDE * stats.skew(x):.2f} and var(x) > {_INSIDE * x.var():.1f}"

    def surround(self) -> str:
        zone = self._zone(3, rim=1)
        return f"near({zone}, 1) and share({zone}) < 0.05"

    def gather(self) -> str:
        return f"near({self._zone(1)}, 1.5) and var(x) < 2 and var(y) < 2"
