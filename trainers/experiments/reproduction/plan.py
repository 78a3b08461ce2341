"""Which swarm experiments the report runs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from trainers.experiments.comparison import Entry

QRM, QAS, DDQN, CRM, PRINTED = "Swarm-QRM", "QAS", "DDQN", "Swarm-CRM", "Algorithm 1 as printed"
PICKUP, RESCUE, SHUTTLE = "PickupDelivery-v0", "SearchRescue-v0", "Shuttle-v0"
SCATTERED = ("PickupDeliveryScattered-v0", "SearchRescueScattered-v0")
RANDOM_TASKS, RANDOM_TASK_STEPS, FAULT_STEPS = 20, 5_000, 5_000
SHOWN_STEPS = 5_000  # behind each animation
DDQN_SEEDS = 5  # the paper's number of runs


class Study(NamedTuple):
    steps: int
    entries: Mapping[str, Entry]


FAULTS: dict[str, dict[str, Any]] = {
    "none": {},
    "30% of exchanges lost": {"gossip": {"loss": 0.3}},
    "5% of agents stuck": {"stuck": 0.05},
    "10% of positions misread": {"noise": 0.1},
    "proximity graph, range 3": {"gossip": {"graph": "proximity"}},
    "one exchange a step, deadline 500": {"gossip": {"exchanges": 1}, "deadline": 500},
}
SCALED_UP, SCALED_AGENTS = "trained with 50 agents, run with 5,000", 5_000


def studies(full: bool) -> dict[str, Study]:
    tabular: dict[str, Entry] = {
        QRM: ("swarm-qrm", {}),
        QAS: ("qas", {}),
        CRM: ("swarm-crm", {}),
        PRINTED: ("swarm-qrm", {"preset": "paper"}),
    }
    papers: dict[str, Entry] = tabular | ({DDQN: ("ddqn", {})} if full else {})
    both_tables: dict[str, Entry] = {
        f"{name}, {words}": (tabular[name][0], {"tables": tables})
        for name in (CRM, QRM, QAS)
        for tables, words in (("shared", "one table"), ("agent", "a table each"))
    }
    by_messages: dict[str, Entry] = {
        f"{CRM}, by messages": ("swarm-crm", {"tables": "gossip"}),
        "Swarm-HRM, by messages": ("swarm-hrm", {}),
    }
    return {
        PICKUP: Study(100_000, papers),
        RESCUE: Study(500_000 if full else 300_000, papers),
        SHUTTLE: Study(100_000, tabular),
        **dict.fromkeys(SCATTERED, Study(100_000 if full else 30_000, by_messages | both_tables)),
    }


class Variant(NamedTuple):
    """One learner on one task, scored once at the end."""

    task: str
    overrides: dict[str, Any]
    algo: str
    steps: int


_DISORDER: dict[str, dict[str, Any]] = {
    "one body": {},
    "slip 0.001": {"slip": 0.001},
    "slip 0.1": {"slip": 0.1},
    "four start cells": {"starts": [[0, 0], [1, 0], [0, 1], [1, 1]]},
    "starts anywhere": {"starts": "anywhere"},
}
_ALIKE = {"gossip": {"exchanges": "agents/2", "confirm": "auto"}, "deadline": 54}
_BUDGETS = {"swarm-crm": 2_000, "swarm-hrm": 10_000, "swarm-qrm": 50_000, "qas": 50_000}
VARIANTS: dict[str, dict[str, Variant]] = {
    "As slip and scatter grow": {
        f"{algo}, {name}": Variant(PICKUP, _ALIKE | overrides, algo, steps)
        for name, overrides in _DISORDER.items()
        for algo, steps in _BUDGETS.items()
    },
    "Equation 13's margin and Equation 9's weights": {
        f"swarm-qrm, {name}": Variant(PICKUP, {"gossip": gossip}, "swarm-qrm", 50_000)
        for name, gossip in (
            ("margin 0.6", {"margin": 0.6}),
            ("optimal weights", {"weights": "optimal"}),
        )
    },
    "Formations and collisions": {
        f"swarm-crm, {task}": Variant(task, {}, "swarm-crm", 5_000)
        for task in ("TwoFires-v0", "Survey-v0", "Bridge-v0", "Shapes-v0")
    },
}
