"""Swarm-QRM, QAS, Q-learning, SARSA and Dyna-Q."""
