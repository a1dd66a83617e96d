"""Compiles Python functions to machine code that gives Python's answers.

Code that cannot be compiled faithfully is *refused*, with `UnsupportedError`. Compiled code that
meets a case it cannot get right, such as an integer overflow, *hands back*: it returns a failure,
and its caller runs that case again in Python. The docstrings say that a function *writes* code when
it emits LLVM assembly. `function.NativeFunction` is the smallest complete use of the compiler.

The modules, from the bottom up:

- Types: `scalars`, `kinds`, `subclasses`, `families`, `inference`, `values`.
- Emitting code: `ir`, `context`, `unit`, `code`, `memory`, `flow`, `versions`.
- Python's semantics: `numbers`, `arithmetic`, `operators`, `attributes`, `iteration`, `binding`,
  `attrs_hooks`, `records`, `construction`, `generators`, `calls`, `effects`.
- Python's syntax: `source`, `bodies`, `scopes`, `displays`, `expressions`, `patterns`,
  `statements`.
- Built-ins and libraries: `forms`, `runtime`, `clocks`, `purity`, `memo`, `callbacks`, `foreign`,
  `serving`.
- Moving data in and out: `addresses`, `absorbing`, `packing`, `images`, `unpacking`, `watching`.
- Running: `jit`, `cache`, `executable`, `function`.
- stgp's own loops: `routines`, `buffers`, `buffer_forms`.
"""
