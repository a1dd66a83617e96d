import compileall
import gc
import json
import os
from typing import NamedTuple

import hypothesis
import numpy as np
import pytest

import stgp
from stgp.cli import main

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("STGP_EXAMPLES", "25")),
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("quick")


def pytest_configure(config):
    """Hundreds of subprocesses import stgp. Under PYTHONDONTWRITEBYTECODE each would compile it."""
    if not hasattr(config, "workerinput"):
        compileall.compile_dir(stgp.__path__[0], quiet=2)


@pytest.fixture(autouse=True, scope="module")
def _frozen_heap():
    """The collector would otherwise scan all that earlier modules left, at each full collection."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _own_caches(tmp_path_factory, worker_id):
    """The user's caches are left alone. All the workers of one run share these."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder if worker_id == "master" else folder.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STGP_CACHE", str(folder / "machine-code"))
        patch.setenv("MYPY_CACHE_DIR", str(folder / "mypy"))
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refuses(self, *words):
        assert self.status == 2, self
        assert "Traceback" not in self.err
        for word in words:
            assert word in self.err


@pytest.fixture
def cli(capsys):
    def run(*args):
        capsys.readouterr()
        return Ran(main(list(map(str, args))), *capsys.readouterr())

    return run
