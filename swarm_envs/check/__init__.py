"""What `swarm check` finds."""
