"""Many programs in a few flat arrays, and a grammar as tables that routines can read.

`symbols` numbers the nodes of a grammar. A `Forest` holds trees as those numbers, and `Individuals`
has a forest for each tree of an individual. `lookups` and `tables` are the two sides of a grammar's
tables: routines read them, and Python fills them.
"""
