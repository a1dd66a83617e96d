"""The runtime library is imported only as it is needed. Each test needs a new process."""

import subprocess
import sys
import textwrap


def output_of(source, folder):
    (script := folder / "script.py").write_text(textwrap.dedent(source))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_each_part_is_imported_by_the_first_code_that_needs_it(tmp_path):
    source = """
        import random, sys
        import numpy as np
        from stgp.compiler.function import NativeFunction

        def show(result):
            parts = "core", "arrays", "randomness"
            print(result, *(part for part in parts if f"stgp.compiler.runtime.{part}" in sys.modules))

        def plain(n): return sum(sorted([n, 2])) + len(str(n))
        def arrays(n): return int(np.arange(n).sum())
        def draws(n): return random.Random(n).randrange(1)

        print("stgp.compiler.runtime" in sys.modules)
        for function in plain, arrays, draws:
            show(NativeFunction(function, 4)(4))
    """
    wanted = ["False", "7 core", "6 core arrays", "0 core arrays randomness"]
    assert output_of(source, tmp_path) == wanted


def test_whatever_a_lazy_part_registers_makes_it_be_imported(tmp_path):
    source = """
        import importlib, types
        import stgp.compiler.runtime.core
        from stgp.compiler import forms

        def registered():
            return {id(k.target): (k.target, v) for k, v in forms.FORMS.items()} | {
                (k,): (k, v) for k, v in forms.STAND_INS.items()
            }

        for part in "dates", "arrays", "randomness":
            before = registered()
            importlib.import_module(name := f"stgp.compiler.runtime.{part}")
            new = [one[0] for key, one in registered().items() if before.get(key) != one]
            missed = []
            for target in new:
                if not isinstance(target, types.CodeType):  # It is met through its function.
                    forms._import_forms.cache_clear()
                    imported = []
                    forms.importlib = types.SimpleNamespace(import_module=imported.append)
                    forms.find_form(target)
                    missed += [target] * (name not in imported)
            print(len(new) > 5, missed)
    """
    assert output_of(source, tmp_path) == ["True []"] * 3
