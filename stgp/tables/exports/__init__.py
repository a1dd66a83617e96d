"""A formula in the columns' own names: as text, Python, SymPy and LaTeX."""
