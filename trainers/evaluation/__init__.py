"""Scores, advice, plots and animation."""
