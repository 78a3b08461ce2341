"""Tabular learners: TD rules, exploration, and their compiled loops."""
