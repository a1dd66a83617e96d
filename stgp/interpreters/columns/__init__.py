"""The `columns` interpreter: each node of a pure program is applied to many cases at once.

There are three backends:

- **Blocks**, for floats, integers and booleans. `row_loops` compiles each primitive to a vectorised
  loop over a block of rows, with `vector_maths` where `continuity` allows. `sweeps` takes trees
  through those loops, `kernel` compiles both, and `blocks` calls them. `runner` is its `Runner`.
- **Bits**, for Boolean sets. `purity` and `truth` turn each primitive into a truth table, `gates`
  applies those to 2,048 cases at a time, and `circuits` calls it. `bits` is its `Runner`.
- **NumPy**, in `arrays` and `translation`, which needs no compiling. It serves predictions, and the
  fitting of constants where primitives do not compile. It has no `Runner`.
"""
