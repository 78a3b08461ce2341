"""Training runs, and what they store."""
