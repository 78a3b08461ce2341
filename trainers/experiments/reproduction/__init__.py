"""Both papers' experiments, our own, and the report that holds them."""
