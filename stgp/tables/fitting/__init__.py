"""`fit` and `resume`: from a table and some options to a model with its figures.

`functions` has those two. `preparation` decides what each row and column is for, `running` makes a
search for each target or class, and `result` builds the model from their fronts.
"""
