"""Ask and tell, validation, quality-diversity, statistics and progress."""

import concurrent.futures
import copy
import math
import pickle
import sys
import types

import numpy as np
import pandas as pd
import pytest

import stgp
from stgp import Score
from stgp import operators as op
from tests.samples import NUMBERS, POINTS, Tank, curve_problem, story, tank_problem

SMALL = {"seed": 1, "population": 40, "max_size": 25}


def error(program):
    return sum(abs(program(x) - math.exp(x)) for x in POINTS)


def told(search, fitness=error, generations=math.inf):
    while not search.done and generations:
        search.tell([fitness(program) for program in search.ask()])
        generations -= 1
    return search


@pytest.mark.parametrize("settings", [{}, {"selection": op.Nsga2()}, {"islands": 3}], ids=repr)
def test_ask_and_tell_breeds_as_evolve_does(settings):
    settings = {**SMALL, **settings, "generations": 6}
    asked = told(stgp.Search(NUMBERS, **settings)).result()
    evolved = stgp.evolve(
        stgp.Problem(NUMBERS, fitness=error), optimize_constants=False, **settings
    )
    assert story(asked) == story(evolved)
    assert asked.stopped == "generations"


def test_a_search_asks_again_for_its_elite_and_drops_scores_that_no_longer_hold():
    search = stgp.Search(NUMBERS, **SMALL, maximize=True)
    first = search.ask()
    assert [p.expr for p in search.ask()] == [p.expr for p in first]
    search.tell(np.arange(40) + 100.0)
    second = search.ask()
    assert second[0].expr == first[-1].expr
    search.tell(range(40))
    assert (search.result().best.expr, search.result().best.score.value) == (second[-1].expr, 39)


def test_a_search_stops_at_its_target():
    result = told(stgp.Search(NUMBERS, **SMALL, target=5.0)).result()
    assert (result.stopped, result.solved) == ("target", True)
    assert result.best.score.value == error(result.best.program) <= 5


def test_a_search_refuses_wrong_use_and_loses_nothing():
    search = stgp.Search(NUMBERS, **SMALL, generations=0)
    for wrong, message in (lambda: search.tell([]), "ask"), (search.result, "no result"):
        with pytest.raises(stgp.StgpError, match=message):
            wrong()
    search.ask()
    for scores, message in ([1.0], "each of the 40"), (3.0, "each of"), (["a"] * 40, "number"):
        with pytest.raises(stgp.StgpError, match=message):
            search.tell(scores)
    search.tell([math.nan] * 39 + [2.0])
    assert (search.result().best.score.value, search.result().history[0].invalid) == (2.0, 39)
    with pytest.raises(stgp.StgpError, match="done"):
        search.ask()
    with pytest.raises(stgp.StgpError, match="workers"):
        stgp.Search(NUMBERS, workers=2)


def test_a_search_that_is_left_resumes_from_its_last_scores(tmp_path):
    def fitness(program):
        return Score(-error(program), [-abs(program(x) - math.exp(x)) for x in POINTS])

    settings = {**SMALL, "generations": 7, "maximize": True}
    left = told(stgp.Search(NUMBERS, **settings, out=tmp_path), fitness, 3)
    resumed = told(stgp.Search.resume(tmp_path, NUMBERS), fitness)
    assert story(resumed.result()) == story(
        told(stgp.Search(NUMBERS, **settings), fitness).result()
    )
    with pytest.raises(stgp.StgpError, match="Another run"):
        told(left, fitness, 1)
    assert stgp.Search.resume(tmp_path, NUMBERS).done


HELD_OUT = [(x, math.exp(x)) for x in (-3.0, -2.0, 2.0, 3.0)]


def held_out_error(program):
    return sum(abs(program(x) - y) for x, y in HELD_OUT)


@pytest.mark.parametrize("validation", [HELD_OUT, held_out_error], ids=["examples", "function"])
def test_validation_chooses_among_leaders_and_guides_nothing(validation):
    settings, differing = {**SMALL, "generations": 15, "optimize_constants": False}, 0
    for seed in range(3):
        settings["seed"] = seed
        plain = stgp.evolve(curve_problem(), **settings)
        leaders = [
            g.population.exprs[g.population.order[0]]
            for g in stgp.generations(curve_problem(), **settings)
        ]
        result = stgp.evolve(curve_problem(validation=validation), **settings)
        columns = pd.DataFrame(result.history)
        assert columns.drop(columns=["validation", "seconds"]).equals(
            pd.DataFrame(plain.history).drop(columns="seconds")
        )
        wanted = [held_out_error(NUMBERS.compile(leader)) for leader in leaders]
        assert list(columns.validation) == pytest.approx(wanted)
        assert result.best.validation.value == pytest.approx(min(wanted))
        assert held_out_error(result.best.program) == pytest.approx(min(wanted))
        assert result.best.score == curve_problem().score(result.best.expr)
        assert result.top(3)[0] == result.best
        differing += result.best.expr != plain.best.expr
    assert differing


def test_a_winner_that_validates_is_the_best():
    result = stgp.evolve(tank_problem(validation=[Tank(0, 20), Tank(3, 11)]), seed=1)
    assert (result.solved, result.best.validation.value) == (True, 0)


def test_wrong_validation_is_refused():
    with pytest.raises(stgp.StgpError, match="validation"):
        stgp.Problem(NUMBERS, fitness=error, validation=HELD_OUT)
    for wrong in [], [("a", 1.0)], 3:
        with pytest.raises(stgp.StgpError, match="validation"):
            curve_problem(validation=wrong)


def behaviour(program):
    return Score(error(program), descriptors=(program(0.0), program.expr.size))


GRID = op.MapElites(bins=(4, 5), ranges=[(-2, 2), (0, 25)])


def test_the_grid_has_the_best_program_ever_seen_in_each_cell():
    problem, wanted = stgp.Problem(NUMBERS, fitness=behaviour), {}

    def noting(program):
        score = behaviour(program)
        at, size = score.descriptors
        cell = min(3, max(0, math.floor(at + 2))), min(4, size // 5)
        number = search.generation.number + 1 if search.generation else 0
        if cell not in wanted or (score.value, size) < wanted[cell][:2]:
            wanted[cell] = score.value, size, number
        return score

    search = stgp.Search(NUMBERS, **SMALL, generations=8, selection=GRID)
    told(search, noting)
    grid = stgp.evolve(problem, **SMALL, generations=8, selection=GRID).grid
    assert len(grid) > 12
    assert {c: (s.score.value, s.expr.size, s.generation) for c, s in grid.items()} == wanted
    assert search.result().grid == grid


def test_wrong_grids_are_refused():
    for bins, ranges in (0, [(0, 1)]), ((2, 2), [(0, 1)]), (2, [(1, 0)]), (2, (0, 1)), (2, []):
        with pytest.raises(stgp.StgpError, match=r"bins|ranges"):
            op.MapElites(bins, ranges)
    with pytest.raises(stgp.StgpError, match="descriptors"):
        stgp.evolve(curve_problem(), **SMALL, selection=GRID)
    with pytest.raises(stgp.StgpError, match="MapElites"):
        _ = stgp.evolve(curve_problem(), **SMALL, generations=0).grid


STATISTICS = {
    "largest": lambda generation: generation.population.sizes.max(),
    "text": lambda generation: str(generation.best.expr),
    "odd": lambda generation: (math.inf, None),
}


def test_a_run_with_a_grid_validation_and_statistics_resumes_exactly(tmp_path):
    problem = stgp.Problem(NUMBERS, fitness=behaviour, validation=held_out_error)
    settings = {**SMALL, "selection": GRID, "statistics": STATISTICS}
    whole = stgp.evolve(problem, **settings, generations=8)
    stgp.evolve(problem, **settings, generations=4, out=tmp_path)
    resumed = stgp.resume(tmp_path, problem, generations=8, statistics=STATISTICS)
    assert (story(resumed), resumed.grid, resumed.best) == (story(whole), whole.grid, whole.best)
    with pytest.raises(stgp.StgpError, match="validation"):
        stgp.resume(tmp_path, stgp.Problem(NUMBERS, fitness=behaviour), statistics=STATISTICS)


def test_pandas_reads_the_history_with_the_users_statistics():
    result = stgp.evolve(curve_problem(), **SMALL, generations=3, statistics=STATISTICS)
    frame = pd.DataFrame(result.history)
    assert list(frame.columns[[0, 1, 2, -3, -2]]) == [
        *("generation", "evaluations", "best", "largest", "text")
    ]
    assert list(frame.best) == [record.best for record in result.history]
    assert (frame.largest >= frame.mean_size).all()
    assert frame.text.iloc[-1] == str(result.best.expr)
    for wrong in {"best": len}, {"a": 3}, [len]:
        with pytest.raises(stgp.StgpError, match=r"column|statistics"):
            stgp.evolve(curve_problem(), statistics=wrong)


def test_progress_is_shown_only_when_asked_for(capsys):
    stgp.evolve(curve_problem(), **SMALL, generations=3)
    assert capsys.readouterr() == ("", "")
    stgp.evolve(curve_problem(), **SMALL, generations=3, progress=True)
    out, err = capsys.readouterr()
    assert (out, err.splitlines()[-1].startswith("generation 3: best ")) == ("", True)


def test_progress_in_a_notebook_updates_one_output(monkeypatch, capsys):
    import IPython.display

    shown = []
    output = types.SimpleNamespace(update=lambda data, raw: shown.append(data["text/plain"]))
    monkeypatch.setattr(
        sys.modules["IPython"], "get_ipython", lambda: types.SimpleNamespace(kernel=1)
    )
    monkeypatch.setattr(IPython.display, "display", lambda *args, **options: output)
    list(stgp.generations(curve_problem(), **SMALL, generations=3, progress=True))
    assert shown[-1].startswith(f"[{'#' * 20}] generation 3: best ")
    assert capsys.readouterr() == ("", "")


def test_validation_scores_the_scaled_program():
    line = [(x, 40 * x - 7) for x in POINTS]
    problem = stgp.Problem.from_examples(
        NUMBERS, line, linear_scaling=True, validation=[(9.0, 353.5)]
    )
    best = stgp.evolve(problem, **SMALL, generations=3).best
    assert best.validation.value == pytest.approx(abs(best.program(9.0) - 353.5))
    assert best.validation.value <= 0.5 + 1e-9


def test_a_result_can_be_copied_before_its_programs_are_asked_for():
    result = stgp.evolve(curve_problem(), **SMALL, generations=3)
    copies = copy.deepcopy(result), pickle.loads(pickle.dumps(result))
    assert list(map(story, copies)) == [story(result)] * 2


def test_runs_on_one_set_in_several_threads_do_not_disturb_one_another():
    def run(seed):
        return story(stgp.evolve(problem, **{**SMALL, "seed": seed}, generations=5))

    problem = stgp.Problem(NUMBERS, fitness=error)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == list(map(run, range(3)))


def test_a_breeding_that_gives_nothing_is_refused():
    with pytest.raises(stgp.StgpError, match="no children"):
        stgp.evolve(curve_problem(), **SMALL, breeding=lambda *args: [])
