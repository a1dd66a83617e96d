"""`solve`: enumeration, deduction and evolution, in turn and side by side."""
