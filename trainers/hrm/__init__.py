"""Swarm-HRM."""
