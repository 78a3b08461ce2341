"""Reward machines and their guards, apart from any map."""
