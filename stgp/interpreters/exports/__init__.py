"""Writing a program as Python source. `module` has the entry points.

A function is written in stages, each of which works on Python's own syntax trees:
    `templates` reads each primitive's source, and decides whether to inline it.
    `body` and `deferred` walk the program, and splice in a template or a call for each node.
    `blocks` removes the variables which that leaves, and `idioms` rewrites the expressions.
    `statements` rewrites the statements, `naming` names the locals, and `layout` gives the text.

Meanwhile `definitions` collects the imports, and the copies of all else that the function uses.

*Exact* code behaves just as the reference interpreter does, limits and exceptions included. *Plain*
code has no limits, and only promises the program's result where the program has one.
"""
