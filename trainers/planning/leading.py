"""Lead explorers as far through the machine as the known map allows."""

from swarm_envs.formations.itinerary import Itinerary, Style
from swarm_envs.formations.terrain import Terrain
from swarm_envs.task.task import Task
from trainers.base.formation_policy import assemble
from trainers.planning.estimation import has_untried_moves
from trainers.planning.routes import plain_routes
from trainers.planning.survey import EVERYONE, WAITERS, Lead, no_lead


def lead_on(task: Task, terrain: Terrain) -> Lead:
    lead = no_lead(len(task.states))
    if task.rules.own_machines or not has_untried_moves(terrain):
        return lead
    itinerary = Itinerary(task.guards, terrain, task.agents, task.deadline, Style())
    path, routes = itinerary.path, plain_routes(terrain, itinerary)
    # The legs before the first one that has no formation; none if there is no such leg.
    known = next((n for n, s in enumerate(path) if not itinerary.legs[s].formation.holds), 0)
    if not known:
        return lead
    lead.follows[path[:known]], lead.follows[path[known]] = EVERYONE, WAITERS
    # Those who do not scout hold their last posts, which may be what keeps a door open.
    policy = assemble(task, routes | {path[known]: routes[path[known - 1]]})
    return Lead(lead.follows, policy.role, policy.plan.first, policy.plan.moves)
