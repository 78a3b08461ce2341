"""The interfaces that users call: thin views of a batch of worlds."""
