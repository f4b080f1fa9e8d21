# What the scripts share. Sourced, not run.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${QRT_BUILD_DIR:-$root/build}")
models=$(realpath -m "${QRT_MODELS_DIR:-$root/models}")
shared=$(realpath -m "${QRT_SHARED_DIR:-$root/../shared}")
export QRT_BUILD_DIR=$build QRT_MODELS_DIR=$models QRT_SHARED_DIR=$shared

# Outside the checkout, so that a fresh clone finds what an earlier one downloaded.
development_cache=${XDG_CACHE_HOME:-$HOME/.cache}/qrt-development

say() {
    printf '\n== %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

usage() {
    printf 'usage: %s %s\n' "$0" "$*" >&2
    exit 2
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    local folder=$1 generator=()
    shift
    say "Building in $folder"
    # A folder that is already configured must keep its generator.
    [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
    cmake -S "$root" -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >&2
}

# build_in FOLDER [TARGET...]
build_in() {
    cmake --build "$1" --parallel "$(nproc)" ${2:+--target "${@:2}"} >&2
}

# compile FOLDER [CMAKE_OPTION...]
compile() {
    configure "$@"
    build_in "$1"
}

# CMake's options for a build with the tests. With relative paths, clones share ccache's entries.
with_tests=(-DQRT_TESTS=ON -DCMAKE_C_COMPILER_LAUNCHER=ccache)
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}
# Otherwise ccache would preprocess each file once more on a miss.
export CCACHE_DEPEND=1

# Less optimisation builds sooner and keeps the reports readable.
sanitized=("${with_tests[@]}" "-DCMAKE_C_FLAGS_RELEASE=-O1 -g1")

# One build, in $build-sanitized, serves both the tests under ASan and UBSan and the fuzz targets.
configure_asan() {
    "$root/scripts/setup" build test fuzz
    configure "$build-sanitized" "${sanitized[@]}" -DCMAKE_C_COMPILER=clang \
        -DQRT_SANITIZE=address,undefined -DQRT_FUZZ=ON -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
}

# run_tests FOLDER [--no-skips] [CTEST_ARGUMENT...]: runs ctest, and then lists what was skipped.
run_tests() {
    local folder=$1 may_skip=true status=0 summary='/% tests passed/,$' skipped
    shift
    [[ ${1:-} != --no-skips ]] || { may_skip=false && shift; }
    local output=$folder/ctest-output.txt log=$folder/Testing/Temporary/LastTest.log
    say "Testing in $folder"
    ctest --test-dir "$folder" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@" |
        tee "$output" | sed --unbuffered "${summary}d" || status=$?
    grep --text -E '^(skipped|seeded): ' "$log" | sort --unique || true
    sed --quiet "${summary}p" "$output"
    skipped=$(awk -f "$root/scripts/skipped.awk" "$output" "$log")
    if [[ -n $skipped ]]; then
        printf '\nSkipped: %s\n%s\n' "$(wc -l <<<"$skipped")" "$skipped"
        $may_skip || die "nothing may be skipped in this run"
    fi
    return "$status"
}

# The CPU seconds of this script's children that have ended.
children_cpu() {
    sed 's/.*) //' "/proc/$$/stat" | awk -v tick="$(getconf CLK_TCK)" '{ print int(($14 + $15) / tick) }'
}

# stage NAME COMMAND...: runs the command, and notes its time and whether it failed.
stage_times=() failed_stages=()
stage() {
    local name=$1 start=$SECONDS cpu status
    shift
    say "Stage: $name"
    cpu=$(children_cpu)
    # In a condition, the command would ignore `set -e`.
    set +e
    (
        set -e
        "$@"
    )
    status=$?
    set -e
    [[ $status -eq 0 ]] || failed_stages+=("$name")
    cpu=$(($(children_cpu) - cpu))
    stage_times+=("$(printf '%5d s  %s (%d s of CPU)' $((SECONDS - start)) "$name" "$cpu")")
    say "Stage done:${stage_times[-1]}"
}

# Prints each stage's time, and exits if any failed.
report_stages() {
    say "Times"
    printf '%s\n' "${stage_times[@]}" "$(printf '%5d s  in all' "$SECONDS")" >&2
    [[ ${#failed_stages[@]} -eq 0 ]] || die "failed: ${failed_stages[*]}"
}

stop_at_a_failure() {
    [[ ${#failed_stages[@]} -eq 0 ]] || report_stages
}

# python_environment FOLDER REQUIREMENTS [MAKER]: makes FOLDER a Python environment with those
# packages, unless it already is one. `MAKER FOLDER` makes the environment that pip then fills.
python_environment() (
    local folder=$1 requirements=$2 maker=${3:-make_venv}
    mkdir -p "${folder%/*}"
    exec 9>"$folder.lock"
    flock 9
    cmp -s "$requirements" "$folder/requirements.txt" && return
    say "Installing Python packages into $folder"
    "$maker" "$folder"
    "$folder/bin/python" -m pip install --quiet --no-compile --root-user-action=ignore \
        --no-warn-conflicts --requirement "$requirements" >&2
    cp "$requirements" "$folder/requirements.txt"
)

make_venv() {
    "$root/scripts/setup" python
    python3 -m venv --clear "$1"
}

# pip's PyTorch for x86 brings 4 GB of CUDA libraries, which no test uses. conda-forge has a build
# for the CPU alone. Its Python is the oldest that the qrt package supports.
make_with_small_torch() {
    local torch vision
    torch=$(sed -n 's/^torch==//p' "$root/requirements-dev.txt")
    vision=$(sed -n 's/^torchvision==//p' "$root/requirements-dev.txt")
    rm -rf "$1"
    command -v micromamba >/dev/null &&
        micromamba create --yes --quiet --no-pyc --prefix "$1" --override-channels \
            --channel conda-forge python=3.11 pip "pytorch=$torch=cpu_generic*" \
            "torchvision=$vision" >&2 && return
    say "PyTorch comes from pip, and brings 4 GB of CUDA. With micromamba on the PATH it would not"
    make_venv "$1"
}

# Exports QRT_PYTHON: the user's, or else an interpreter that has requirements-dev.txt.
use_development_python() {
    if [[ -z ${QRT_PYTHON:-} ]]; then
        local folder=$development_cache/environment
        python_environment "$folder" "$root/requirements-dev.txt" make_with_small_torch
        export QRT_PYTHON=$folder/bin/python
    fi
}

# An environment that also sees the packages of QRT_PYTHON, and so needs no second PyTorch.
make_over_development() {
    local packages='import sysconfig; print(sysconfig.get_path("purelib"))'
    "$QRT_PYTHON" -m venv --clear "$1"
    "$QRT_PYTHON" -c "$packages" >"$("$1/bin/python" -c "$packages")/development.pth"
}

# Exports QRT_PYTHON as above, and QRT_NEWER_PYTHON, which has requirements-newer.txt as well.
use_test_pythons() {
    use_development_python
    if [[ -z ${QRT_NEWER_PYTHON:-} ]]; then
        local folder=$development_cache/newer
        python_environment "$folder" "$root/requirements-newer.txt" make_over_development
        export QRT_NEWER_PYTHON=$folder/bin/python
    fi
}

# minimal_root FOLDER: makes FOLDER a fresh, minimal Debian 12, by copying QRT_MINIMAL_ROOT. That is
# made first if need be. The copy reaches the network as this machine does. Needs root.
minimal_root() {
    local pristine=${QRT_MINIMAL_ROOT:-$development_cache/debian} local_certificates
    [[ $EUID -eq 0 ]] || die "only root can make a Debian root and enter it"
    if [[ ! -d $pristine ]]; then
        "$root/scripts/setup" packages
        say "Making a minimal Debian in $pristine"
        mkdir -p "$pristine.partial"
        debootstrap --variant=minbase bookworm "$pristine.partial" >&2
        mv "$pristine.partial" "$pristine"
    fi
    cp --archive --no-target-directory "$pristine" "$1"
    cp --dereference --remove-destination /etc/resolv.conf /etc/hosts "$1/etc"
    local_certificates=/usr/local/share/ca-certificates
    [[ ! -d $local_certificates ]] || cp --recursive --parents "$local_certificates" "$1"
}

# inside FOLDER COMMAND...: runs it in such a root, in /root, with none of this environment.
inside() {
    local folder=$1
    shift
    unshare --mount --pid --fork --kill-child --root="$folder" --wd=/root --mount-proc \
        env --ignore-environment HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
}
