"""Any problem with one set and no lambdas, as a user of DEAP would write it."""

import contextlib
import functools
import importlib.util
import random
import sys

import numpy as np
from deap import algorithms, creator, gp

from stgp.evaluation.measures import ByFunction
from stgp.trees.nodes import Call, Constant
from tests.benchmarks.classic import toolbox_for
from tests.benchmarks.host import IN_C


def load(path):
    spec = importlib.util.spec_from_file_location(f"users_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.problem


class Peer:
    """A DEAP set with a problem's own functions, and its own fitness or cases.

    A state is one more argument. A lazy argument is wrapped in a lambda, which DEAP's own `compile`
    evaluates with the rest.
    """

    def __init__(self, problem):
        self.measure, signature = problem.measure, problem.primitives.grammar.signature
        self.pset = gp.PrimitiveSet("rule", len(signature.inputs))
        names = ["state"] * (signature.state is not None) + [p.name for p in signature.params]
        self.pset.renameArguments(**{f"ARG{index}": name for index, name in enumerate(names)})
        self.nodes, self.faults = {}, (IndexError, ArithmeticError)
        for symbol in problem.primitives.grammar.usable:
            if isinstance(symbol, Call):
                self.pset._add(self.node(symbol))
                self.faults += symbol.primitive.raises

    def node(self, node):
        if node not in self.nodes:
            self.nodes[node] = self._call(node) if isinstance(node, Call) else self._leaf(node)
        return self.nodes[node]

    def _leaf(self, node):
        if not isinstance(node, Constant):
            return gp.Terminal(node.name, True, object)
        if type(node.value) in (bool, int, float, str):
            return gp.Terminal(repr(node.value), True, object)
        self.pset.context[name := f"constant{len(self.nodes)}"] = node.value
        return gp.Terminal(name, True, object)

    def _call(self, node):
        primitive, name = node.primitive, f"{node.name}_"
        function = IN_C.get(node.name) if primitive.is_stock else None
        if primitive.signature.takes_rng:
            function = functools.partial(primitive.function, rng=np.random.default_rng(0))
        self.pset.context[name] = function or primitive.function
        params = enumerate(primitive.signature.params)
        args = ["state"] * (primitive.signature.state is not None)
        args += [f"lambda: {{{at}}}" if param.lazy else f"{{{at}}}" for at, param in params]
        text = f"{name}({', '.join(args)})"
        if not node.params:
            return gp.Terminal(text, True, object)
        made = gp.Primitive(f"{name}{len(self.nodes)}", [object] * len(node.params), object)
        made.seq = text
        return made

    def individual(self, expr):
        return creator.Individual(map(self.node, expr.nodes))

    def score(self, tree, generation):
        measure, program = self.measure, gp.compile(tree, self.pset)
        rng = np.random.default_rng(generation) if measure.is_random else None
        if isinstance(measure, ByFunction):
            return measure.fitness(program, **measure.keywords(rng))
        task, total = measure.task, 0.0
        if not task.on_state:
            return sum(task.error(program(*case.args), case.expected) for case in measure.cases)
        for case in measure.cases:
            (state,) = case.copy_args()
            if task.run is None:
                program(state)
            else:
                task.run(program, state, **({"rng": rng} if task.random else {}))
            total += task.error(state)
        return total

    def replay(self, populations, max_size):
        """Do DEAP's work for the populations of a run of stgp's, and return their total size.

        So both score programs of the same cost. DEAP selects and breeds from each population as
        `eaSimple` does. For each child that it changed, it scores stgp's program in that place.
        """
        random.seed(1)
        toolbox = toolbox_for(self.pset, max_size, functools.partial(gp.genGrow, min_=0, max_=2))
        changed = [True] * len(populations[0])
        for number, trees in enumerate(populations):
            for tree, is_changed in zip(trees, changed, strict=True):
                if is_changed:
                    with contextlib.suppress(*self.faults):
                        self.score(tree, number)
                tree.fitness.values = (random.random(),)
            if number + 1 < len(populations):
                children = algorithms.varAnd(toolbox.select(trees, len(trees)), toolbox, 0.9, 0.1)
                changed = [not child.fitness.valid for child in children]
        return sum(map(len, populations))
