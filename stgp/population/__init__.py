"""Many programs in a few flat arrays, and a grammar as tables that routines can read."""
