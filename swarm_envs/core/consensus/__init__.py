"""Estimates, labels and machine states. Nothing here knows of cells."""
