"""Problems, scores, and the scoring of a population.

A `Problem` has a `Measure`, which is a plain value that says how programs are scored. A measure
makes an `Evaluator` for one interpreter, which does the work in batches. During a run, a `Scorer`
puts a cache in front of the evaluator, and returns a `Population`.
"""
