"""Formations that meet a machine's guards, on the true map or on what agents have seen of it."""
