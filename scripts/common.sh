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

# compile FOLDER [CMAKE_OPTION...]
compile() {
    configure "$@"
    cmake --build "$1" --parallel "$(nproc)" >&2
}

# Less optimisation builds sooner and keeps the reports readable.
sanitized=(-DQRT_TESTS=ON "-DCMAKE_C_FLAGS_RELEASE=-O1 -g1")

# One build, in $build-sanitized, serves both the tests under ASan and UBSan and the fuzz targets.
configure_asan() {
    "$root/scripts/setup" build test fuzz
    configure "$build-sanitized" "${sanitized[@]}" -DCMAKE_C_COMPILER=clang \
        -DQRT_SANITIZE=address,undefined -DQRT_FUZZ=ON
}

# python_environment FOLDER REQUIREMENTS: makes FOLDER a virtual environment with those packages,
# unless it already is one.
python_environment() {
    local folder=$1 requirements=$2
    cmp -s "$requirements" "$folder/requirements.txt" && return
    "$root/scripts/setup" python
    say "Installing Python packages into $folder"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install --quiet --no-compile --requirement "$requirements" >&2
    cp "$requirements" "$folder/requirements.txt"
}

# Exports QRT_PYTHON: the user's, or else an interpreter that has requirements-dev.txt.
use_development_python() {
    if [[ -z ${QRT_PYTHON:-} ]]; then
        python_environment "$development_cache/python" "$root/requirements-dev.txt"
        export QRT_PYTHON=$development_cache/python/bin/python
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
