"""Swarm-CRM."""
