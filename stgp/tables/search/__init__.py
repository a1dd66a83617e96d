"""The search for the formulas of one target, on numeric columns.

`running.find_formulas` is the entry point, and makes one run of `evolve`. `programs` gives that
run its operators, `terms` its fitness and `grid` its selection. Then `candidates`, `polishing` and
`choosing` turn the final population into a validated front. docs/formula-search.md explains the
method.
"""
