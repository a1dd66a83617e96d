"""A cache of the results of subtrees that work on whole arrays, shared by all programs.

Related programs have most of their subtrees in common, so a costly one is computed only once.
`evaluator` runs a tree with the cache, for as long as `budget` finds that it saves time. Its keys
come from `fingerprints`, which relies on `purity`. `results` copies the values, and `store` holds
them.
"""
