"""From a temporal formula to the smallest machine that tracks it.

A state is what remains to be met. Reading a step picks a path through the atoms' levels of its
diagram, and what hangs below that path is the next state.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from swarm_envs.machine.temporal import Diagram, read_formula
from swarm_envs.support import limits
from swarm_envs.support.errors import InputError, shorten

_DONE, _FAILED, _START = range(3)
_NAMES = {_DONE: "done", _FAILED: "failed", _START: "start"}
_LONGEST_JOINED = 80  # signs; neighbouring edges with one target become one guard up to this
Case = tuple[tuple[str, ...], int]  # conditions that must all hold, and the next state


class Branch(NamedTuple):
    atom: int
    low: int
    high: int


class Choices:
    """Trees from atoms to states, in which equal subtrees are one. A state s is the tree ~s."""

    def __init__(self) -> None:
        self.branches: list[Branch] = []  # each after its subtrees
        self._numbers: dict[Branch, int] = {}

    def branch(self, atom: int, low: int, high: int) -> int:
        if low == high:
            return low
        if (branch := Branch(atom, low, high)) not in self._numbers:
            self._numbers[branch] = len(self.branches)
            self.branches.append(branch)
        return self._numbers[branch]

    def renamed(self, trees: list[int], names: list[int]) -> tuple["Choices", list[int]]:
        """The same trees, with state s called `names[s]`."""
        other, new = Choices(), list[int]()
        for atom, low, high in self.branches:
            low, high = (~names[~tree] if tree < 0 else new[tree] for tree in (low, high))
            new.append(other.branch(atom, low, high))
        return other, [~names[~tree] if tree < 0 else new[tree] for tree in trees]


def machine_of(text: str) -> dict[str, Any]:
    """The `machine` section that means the same as the formula."""
    try:
        diagram = read_formula(text)
        choices, trees = _explore(diagram)
    except RuntimeError:  # how `dd` says that it is full
        raise _too_large(f"{limits.DIAGRAM_NODES:,} decision nodes") from None
    classes = _equivalence_classes(choices, trees)
    if classes[_START] == classes[_FAILED]:
        raise InputError(f"{shorten(text)} can never hold")
    if diagram.formula.vacuous and _if_nothing_holds(choices, trees[_START]) == _DONE:
        raise InputError(
            f"{shorten(text)} holds after one step with nothing done, and the episode would end "
            "there; add something to reach, as in `F goal & G !fire`"
        )
    first_of: dict[int, int] = {}
    names = [first_of.setdefault(own, state) for state, own in enumerate(classes)]
    return _written(diagram.atoms, *choices.renamed(trees, names))


def _too_large(limit: str) -> InputError:
    return InputError(f"the formula outgrows the limit of {limit}; write its machine by hand")


def _explore(diagram: Diagram) -> tuple[Choices, list[int]]:
    """Each state's tree of next states."""
    bdd, choices, remaining = diagram.bdd, Choices(), [diagram.formula.now]

    def split(node: int) -> tuple[int, int, int]:
        level, low, high = bdd.succ(node)
        return (level, low, high) if node > 0 else (level, -low, -high)

    @cache
    def unfolded(node: int) -> int:
        """What obligations ask of the step in which they fall due."""
        if abs(node) == 1:
            return node
        level, low, high = split(node)
        return bdd.ite(diagram.obligations[level].now, unfolded(high), unfolded(low))

    def is_met_by_ending(node: int) -> bool:
        while abs(node) != 1:
            level, low, high = split(node)
            node = high if diagram.obligations[level].vacuous else low
        return node == bdd.true

    @cache
    def tree_of(node: int) -> int:
        if abs(node) != 1 and (parts := split(node))[0] < len(diagram.atoms):
            return choices.branch(parts[0], tree_of(parts[1]), tree_of(parts[2]))
        if is_met_by_ending(node):
            return ~_DONE
        if len(remaining) >= limits.MACHINE_STATES:
            raise _too_large(f"{limits.MACHINE_STATES:,} states")
        remaining.append(unfolded(node))
        return ~(_START + len(remaining) - 1)

    return choices, [~_DONE, ~_FAILED, *map(tree_of, remaining)]  # `remaining` grows meanwhile


def _equivalence_classes(choices: Choices, trees: list[int]) -> list[int]:
    """Moore's refinement. States from which success is out of reach join the failure state."""
    classes, count = [int(state != _DONE) for state in range(len(trees))], 2
    while True:
        numbers: dict[tuple[int, int], int] = {}
        behaviours = zip(classes, choices.renamed(trees, classes)[1], strict=True)
        classes = [numbers.setdefault(behaviour, len(numbers)) for behaviour in behaviours]
        if len(numbers) == count:
            return classes
        count = len(numbers)


def _if_nothing_holds(choices: Choices, tree: int) -> int:
    while tree >= 0:
        tree = choices.branches[tree].low
    return ~tree


def _case_lister(atoms: list[str], choices: Choices) -> Callable[[int], list[Case]]:
    """The first case to match wins, so most cases need not mention what is false."""

    @cache
    def cases(tree: int) -> list[Case]:
        if tree < 0:
            return [((), ~tree)]
        atom, low, high = choices.branches[tree]
        if_false, if_true = cases(low), cases(high)
        if len(if_false) + len(if_true) > limits.MACHINE_EDGES:
            raise _too_large(f"{limits.MACHINE_EDGES:,} edges")
        # What both sides begin or end with does not depend on this atom.
        head = _shared(if_false, if_true)
        tail = _shared(if_false[head:][::-1], if_true[head:][::-1])
        false_only, true_only = (side[head : len(side) - tail] for side in (if_false, if_true))
        unless = (f"not {atoms[atom]}",) if tail else ()
        return [
            *if_true[:head],
            *(((atoms[atom], *terms), to) for terms, to in true_only),
            *(((*unless, *terms), to) for terms, to in false_only),
            *if_true[len(if_true) - tail :],
        ]

    return cases


def _shared(one: list[Case], other: list[Case]) -> int:
    """How many cases both lists begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (mine, theirs) in pairs if mine != theirs), min(len(one), len(other)))


def _written(atoms: list[str], choices: Choices, trees: list[int]) -> dict[str, Any]:
    cases, names, edges = _case_lister(atoms, choices), dict(_NAMES), list[dict[str, Any]]()
    running = [_START]
    for state in running:  # it grows as edges name new states
        own = list(cases(trees[state]))
        while own and own[-1][1] == state:  # staying needs no edge
            own.pop()
        first = len(edges)
        for terms, to in own:
            if to not in names:
                names[to] = f"s{len(running)}"
                running.append(to)
            guard, last = " and ".join(terms) or "true", edges[-1] if len(edges) > first else None
            if last and last["to"] == names[to] and len(last["when"] + guard) <= _LONGEST_JOINED:
                last["when"] = f"{last['when']} or {guard}" if terms else guard
            else:
                paid = {"reward": 1} if to == _DONE else {}
                edges.append({"from": names[state], "when": guard, "to": names[to], **paid})
        if len(edges) > limits.MACHINE_EDGES:
            raise _too_large(f"{limits.MACHINE_EDGES:,} edges")
    can_fail = any(edge["to"] == names[_FAILED] for edge in edges)
    ends = {"success": [names[_DONE]], "failure": [names[_FAILED]] * can_fail}
    return {"start": names[_START], **ends, "edges": edges}
