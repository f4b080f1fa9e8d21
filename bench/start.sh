# What the benchmark's commands share. Sourced, not run.
# shellcheck shell=bash
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

python=${QRT_BENCH_PYTHON:-}
if [[ -z $python ]]; then
    python_environment "$root/bench/.venv" "$root/bench/requirements.txt"
    python=$root/bench/.venv/bin/python
fi
"$root/scripts/setup" build
compile "$build"
export PYTHONPATH=$root/bench
