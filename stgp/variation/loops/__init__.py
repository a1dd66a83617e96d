"""The routines that do the work of the stock operators, over flat arrays.

They are plain Python, in the subset that `compiler.routines` accepts. `w` is always the
`Workspace`, and a tree or a node is its position in `w.nodes`. Start with `trees`.
"""
