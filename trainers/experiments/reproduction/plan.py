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
