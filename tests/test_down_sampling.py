import numpy as np
import pytest

import stgp
from stgp import constant, library
from stgp import operators as op
from stgp.engine.run import Run
from stgp.engine.settings import Settings
from stgp.operators.sampling import case_profiles, farthest_first
from tests.samples import set_of


def test_a_profile_has_a_bit_for_each_program_that_passes():
    exact, continuous = [0.0, 1.0, 0.0, np.nan], [0.1, 0.2, 0.9, np.inf]
    assert case_profiles(np.array([exact, continuous])).tolist() == [0b11, 0b10, 0b01, 0b00]


@pytest.mark.parametrize("count", [1, 5, 16, 30])
def test_each_case_is_the_farthest_from_those_before_it(count, rng):
    profiles = rng.integers(0, 16, 200).astype(np.uint64)
    chosen = farthest_first(profiles, count, rng)
    assert len(set(chosen.tolist())) == count
    assert len(set(profiles[chosen].tolist())) == min(count, 16)
    for position in range(1, count if count < 16 else 0):
        distances = np.bitwise_count(profiles[:, None] ^ profiles[chosen[:position]]).min(axis=1)
        assert distances[chosen[position]] == distances.max()


def test_a_rare_kind_of_case_is_in_the_informed_samples():
    primitives = set_of([library.add, library.neg, constant(0)], {"n": int}, int)
    examples = [((n,), abs(n)) for n in (-1000, *range(1, 100))]
    problem = stgp.Problem.from_examples(primitives, examples, target=None)

    def samples_with_it(sampling):
        options = {"population": 50, "generations": 10, "case_rate": 0.04, "seed": 1}
        run = Run(problem, Settings(**options, case_sampling=sampling))
        return sum(0 in run.assessment.conditions(g.number, g.progress.probes).sample for g in run)

    assert samples_with_it(None) <= 3
    assert samples_with_it(op.InformedSampling()) >= 9


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"case_sampling": op.InformedSampling()}, "needs a case_rate below 1"),
        ({"case_sampling": "informed", "case_rate": 0.1}, r"InformedSampling\(\) or None"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(stgp.StgpError, match=message):
        Settings(**settings)
