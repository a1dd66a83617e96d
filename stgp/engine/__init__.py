"""The search: its settings, the step from one generation to the next, and its result.

`evolve` makes a `Run`, which iterates a `Step`. The step's parts are `Reproduction`, an improver,
`Assessment` and `Validator`. What the run has found so far is in `Progress`, and its best programs
are in an `Archive`. `folder` saves and restores all of that.
"""
