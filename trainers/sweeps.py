"""The path by which sweeps of format 1 name a search."""

from trainers.runs.sweeps import Search

__all__ = ["Search"]
