"""Communication graphs, their weights, and how fast they mix."""
