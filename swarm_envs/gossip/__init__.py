"""Communication graphs, their weights, and how fast and how well they mix."""
