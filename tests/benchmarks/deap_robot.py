"""The block robot as a DEAP user would write it: typed primitives that give closures."""

from deap import gp


class Value:
    pass


class MaybeBlock(Value):
    pass


class Predicate(Value):
    pass


class OutOfStepsError(Exception):
    pass


class Robot:
    __slots__ = ("moves", "right", "stack", "steps", "table", "word")

    def reset(self, start):
        self.word, self.right, self.moves = start.word, start.right, 0
        self.stack, self.table = start.stack.copy(), start.table.copy()
        self.steps = 1000


robot = Robot()


def cs():
    robot.steps -= 1
    if robot.steps < 0:
        raise OutOfStepsError
    return robot.stack[-1] if robot.stack else None


def tb():
    robot.steps -= 1
    if robot.steps < 0:
        raise OutOfStepsError
    return robot.stack[robot.right - 1] if robot.right else None


def nn():
    robot.steps -= 1
    if robot.steps < 0:
        raise OutOfStepsError
    return None if robot.right == len(robot.word) else robot.word[robot.right]


def ms(block):
    def run():
        robot.steps -= 1
        if robot.steps < 0:
            raise OutOfStepsError
        x = block()
        if x is None or robot.table[x] == 0:
            return None
        if robot.right == len(robot.stack) and robot.word[robot.right] == x:
            robot.right += 1
        robot.table[x] -= 1
        robot.stack.append(x)
        robot.moves += 1
        return x

    return run


def mt(block):
    def run():
        robot.steps -= 1
        if robot.steps < 0:
            raise OutOfStepsError
        x = block()
        if x is None or x not in robot.stack:
            return None
        robot.table[robot.stack.pop()] += 1
        if robot.right > len(robot.stack):
            robot.right -= 1
        robot.moves += 1
        return x

    return run


def not_(value):
    def run():
        robot.steps -= 1
        if robot.steps < 0:
            raise OutOfStepsError
        return not value()

    return run


def eq(first, second):
    def run():
        robot.steps -= 1
        if robot.steps < 0:
            raise OutOfStepsError
        return (first() or None) == (second() or None)

    return run


def du(work, until):
    def run():
        robot.steps -= 1
        if robot.steps < 0:
            raise OutOfStepsError
        for _ in range(20):
            if until():
                return True
            work()
        return False

    return run


def primitive_set():
    pset = gp.PrimitiveSetTyped("plan", [], Value)
    for sensor in cs, tb, nn:
        pset.addTerminal(sensor, MaybeBlock, name=sensor.__name__.upper())
    pset.addPrimitive(ms, [MaybeBlock], MaybeBlock, name="MS")
    pset.addPrimitive(mt, [MaybeBlock], MaybeBlock, name="MT")
    pset.addPrimitive(not_, [Value], Predicate, name="NOT")
    pset.addPrimitive(eq, [Value, Value], Predicate, name="EQ")
    pset.addPrimitive(du, [Value, Predicate], Predicate, name="DU")
    return pset


def evaluate(tree, pset, starts, error):
    """The error and the steps of each case."""
    program = gp.compile(tree, pset)
    errors, steps = [], []
    for start in starts:
        robot.reset(start)
        try:
            program()
        except OutOfStepsError:
            robot.steps = 0
        errors.append(error(robot, start))
        steps.append(1000 - robot.steps)
    return errors, steps
