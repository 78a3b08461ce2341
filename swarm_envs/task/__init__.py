"""From a task file to a validated description, and on to the kernels' arrays."""
