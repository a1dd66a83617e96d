"""Generation, crossover and mutation. `stgp.operators` has the public names.

Each stock operator is a small class here that encodes itself as an opcode and parameters. The work
is done in `loops`, by routines over flat arrays, which stgp compiles. `workspace` lets those
routines call a user's own operator.
"""
