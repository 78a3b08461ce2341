"""Planning on a model of the moves."""
