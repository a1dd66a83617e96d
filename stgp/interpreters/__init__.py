"""The ways to run a tree. `reference` defines what a program means, and every other must match it.

Only speed sets the others apart, so no choice among them changes a result. The one exception is the
rounding of `columns.vector_maths`.

**One call of one program.** A `program.Program` is a tree as a Python callable. It moves down this
list by itself, as the time that it has used repays the cost of each move:

- `closures`: nested closures. They take microseconds to build, so every program starts here.
- `generated`: one Python function with the primitives inlined, after a few hundred calls.
- `entry`: machine code behind the same callable, if the program takes and returns only numbers,
  once its set has spent about half a second in Python.

Where primitives work on large arrays, calls cost little and primitives much, so `sharing` caches
the results of subtrees instead.

**Many programs on many cases.** `choosing.choose_runner` returns a `runners.Runner`, the first of
these that applies:

- `columns.bits`: a Boolean set, with one bit for each case.
- `columns.runner`: a pure set over numbers, with each node applied to a block of cases at once.
- `native`: any problem that compiles, one case at a time. A `routing.Router` starts it in Python,
  and compiles when enough work lies ahead.
- `runners.PythonRunner`: a `Program` on each case. It also runs whatever the others hand back.

`tracer` is the reference interpreter with a log of its calls, and `exports` writes a tree as
source. The remaining modules serve several interpreters:

- `semantics`, `convention`, `cases`: step limits and faults; how programs are called; cases and
  their outcomes.
- `isolation`: keeping one program from changing the data that the next will see.
- `bodies`, `digests`: what a function's source shows; checksums of code and data.
- `templates`, `loops`, `threads`, `caches`: encoding trees for machine code, running it on several
  cores, and caching it.
"""
