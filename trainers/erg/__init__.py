"""Extended reachability goals: the controller, its learned model, and the PPFERG planner."""
