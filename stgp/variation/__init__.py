"""Generation, crossover and mutation over flat arrays. `stgp.operators` has the public names."""
