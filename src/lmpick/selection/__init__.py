"""A search as the user asked for it: options, constraints, the run and its result."""
