#!/usr/bin/env bash
# Run the tests that depend on the platform with Windows's Python 3.11, under Wine on x86-64 Linux.
#
#     tests/wine.sh [PYTEST OPTIONS] [OTHER TEST FILES]
#
# It needs `wine` (Debian: wine and wine64), `micromamba`, and a `python3` that has pip. The first
# run installs Python and the wheels in $STGP_WINE; delete that folder to install them afresh.
set -euo pipefail
cd "$(dirname "$0")/.."

home=${STGP_WINE:-${XDG_CACHE_HOME:-$HOME/.cache}/stgp-wine}
export WINEPREFIX=$home/prefix WINEDEBUG=-all
# Use Microsoft's C library, which comes with this Python, and never offer to install Mono or Gecko.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml="

if [ ! -e "$home/python/python.exe" ]; then
    micromamba create --yes --prefix "$home/python" --platform win-64 \
        --override-channels --channel conda-forge python=3.11
fi
if [ ! -e "$WINEPREFIX" ]; then
    wine winecfg -v win10
fi

# pip evaluates markers for this machine, so what only Windows needs is listed here too.
# Dask is left out, and its tests skip: under Wine it never finishes calibrating its clock.
requirements=$(python3 -c '
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
extras = [project["optional-dependencies"][name] for name in ("testing", "tables")]
print(*sum(extras, project["dependencies"]), "pytest", "pytest-xdist", "colorama", "tzdata", sep="\n")')
if [ "$requirements" != "$(cat "$home/requirements.txt" 2>/dev/null)" ]; then
    python3 -m pip install --quiet --upgrade --no-compile --only-binary :all: \
        --platform win_amd64 --python-version 3.11 --target "$home/python/Lib/site-packages" \
        --requirement <(echo "$requirements")
    echo "$requirements" >"$home/requirements.txt"
fi

if ! cmp --silent pyproject.toml "$home/pyproject.toml"; then
    # This registers the problems' entry points. The code itself is taken from this folder.
    python3 -m pip install --quiet --upgrade --no-deps --target "$home/python/Lib/site-packages" .
    cp pyproject.toml "$home"
fi

if [[ $* != *tests/* ]]; then
    set -- "$@" tests/test_{platforms,interpreters,native,routes,entry,columns,generated}.py \
        tests/test_{workers,worker_state,folders,routines}.py
fi
WINEPATH="$(winepath -w "$home/python");$(winepath -w "$home/python/Library/bin")"
PYTHONPATH="$(winepath -w "$PWD");$(winepath -w "$PWD/problems")"
# Wine reads source files slowly, and every worker imports them, so bytecode is always cached.
PYTHONPYCACHEPREFIX="$(winepath -w "$home/bytecode")"
export WINEPATH PYTHONPATH PYTHONPYCACHEPREFIX PYTHONDONTWRITEBYTECODE=
# Python under Wine cannot start unless its standard streams are pipes or a terminal.
true | wine "$home/python/python.exe" -m pytest -n0 -p no:cacheprovider "$@" 2>&1 | cat
