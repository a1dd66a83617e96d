"""Running work in other processes and on other machines, with the results that this one would get.

`pools` has the interface, which `local` and `external` implement. A `payload` is what their jobs
share: `pickling` and `module_state` make it. `evaluator` scores programs on a pool, and
`verification` checks those scores in the parent.
"""
