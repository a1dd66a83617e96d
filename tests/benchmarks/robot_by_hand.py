"""The block robot on DEAP, with each primitive's body written by hand into a closure."""


class OutOfStepsError(Exception):
    pass


class Robot:
    __slots__ = ("fewest", "goal", "moves", "right", "stack", "steps", "table", "turns", "word")

    def reset(self, start):
        self.word, self.right, self.moves = start.word, start.right, 0
        self.stack, self.table = start.stack.copy(), start.table.copy()
        self.fewest, self.turns, self.goal = start.fewest, start.turns, start.goal
        self.steps = 1000

    @property
    def is_solved(self):
        return self.right == len(self.word)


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


CLOSURES = {"CS": cs, "TB": tb, "NN": nn, "MS": ms, "MT": mt, "NOT": not_, "EQ": eq, "DU": du}
