"""Agents on the grid: where they stand, and who is in radio range."""
