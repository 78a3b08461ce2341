"""The sweep files that `swarm tune` knows by name."""
