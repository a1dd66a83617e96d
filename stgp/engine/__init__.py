"""A run: its settings, the step from one generation to the next, and its result."""
