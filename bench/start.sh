# What the benchmark's commands share. Sourced, not run.
# shellcheck shell=bash
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../scripts/common.sh"

# The peers report usage unless told not to. qrt_bench/__init__.py sets the variables that do so,
# and OpenVINO also looks for this file.
consent=$HOME/intel/openvino_telemetry
if [[ ! -e $consent ]]; then
    mkdir -p "${consent%/*}"
    printf 0 >"$consent"
fi

python=${QRT_BENCH_PYTHON:-}
if [[ -z $python ]]; then
    python_environment "$root/bench/.venv" "$root/bench/requirements.txt"
    python=$root/bench/.venv/bin/python
fi
if [[ -z ${already_built:-} ]]; then
    "$root/scripts/setup" build
    compile "$build"
fi
export PYTHONPATH=$root/bench
