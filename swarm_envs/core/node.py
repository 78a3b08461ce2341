"""One agent's side of consensus. It is agent 0 of two, and a partner's message fills in agent 1."""

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.beliefs import follow_labels, meet, start_beliefs
from swarm_envs.core.consensus.estimates import add_own_change, start_estimates
from swarm_envs.core.consensus.moments import read_labels
from swarm_envs.core.consensus.types import Confirming, Consensus, Labeller, Machine, Readings
from swarm_envs.core.jit import kernel


@kernel
def merge_partner(confirming: Confirming, machine: Machine, pair: Array, agents: Consensus) -> None:
    meet(confirming, machine, pair, agents)


@kernel
def take_reading(
    labeller: Labeller,
    confirming: Confirming,
    machine: Machine,
    readings: Readings,
    agents: Consensus,
    is_first: bool,
) -> None:
    if is_first:
        start_estimates(readings, agents.estimates)
        start_beliefs(agents)
    else:
        add_own_change(readings, agents.estimates)
    read_labels(labeller, agents.estimates, False, agents.label, agents.held, not is_first)
    if not is_first:
        follow_labels(confirming, machine, agents)
