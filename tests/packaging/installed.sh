#!/usr/bin/env bash
# installed.sh CASE SOURCE BUILD SCRATCH: installs a build into SCRATCH, moves it, and runs one of
# the functions below. SCRATCH/model is a classifier.
set -euo pipefail
case=$1 source_dir=$2 build_dir=$3
cd "$4"
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR
set -o errtrace

prefix="$PWD/moved here"
cmake --install "$build_dir" --prefix "$PWD/first" >/dev/null
mv first "$prefix"
library=$(find "$prefix" -name libqrt.so)
libraries=${library%/*}
example=$source_dir/examples/quantize.c
PATH=$prefix/bin:$PATH

configure_consumer() {
    cmake -S "$source_dir/tests/packaging/consumer" -B consumer -DPROGRAM="$example" "$@"
}

quantizes_then_runs() {
    printf 'a fine film\na dull film\n' >samples.txt
    "$1" model samples.txt int8 "a fine film" >answer.json
    grep -Eq '"label": ?"(POSI|NEGA)TIVE"' answer.json
    qrt inspect int8 | grep int8 >/dev/null
}

a_moved_program_finds_its_plugins() {
    ln -s "$prefix/bin/qrt" link
    ./link devices | grep -F "$libraries/qrt/libqrt_cpu.so"
    ./link quantize model --config "$prefix/share/qrt/recipes/dynamic.ini" -o int8
}

exported() {
    nm --dynamic --defined-only --format=just-symbols "$1" | sort
}

only_the_declared_functions_are_exported() {
    sed -n 's/^QRT_API .*[ *]\(qrt_[a-z0-9_]*\)(.*/\1/p' "$prefix/include/qrt/qrt.h" | sort >declared
    exported "$library" | diff declared -
    [[ $(objdump -p "$library") =~ SONAME\ +libqrt\.so\.[0-9]+$'\n' ]]
    for plugin in "$libraries"/qrt/*.so; do
        [[ $(exported "$plugin") == qrt_plugin_entry ]]
    done
}

find_package_builds_a_program() {
    configure_consumer -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build consumer >/dev/null
    quantizes_then_runs consumer/consumer
}

pkg_config_builds_a_program() {
    export PKG_CONFIG_PATH=$libraries/pkgconfig
    [[ $(qrt --version) == "qrt $(pkg-config --modversion qrt)" ]]
    pkg-config --cflags --libs qrt | xargs cc "$example" -o by-pkg-config
    LD_LIBRARY_PATH=$libraries quantizes_then_runs ./by-pkg-config
}

# Configures only; scripts/check-packages builds it too.
a_subproject_is_optimised_and_leaks_no_flags() {
    configure_consumer -DQRT_URL=unused -DFETCHCONTENT_SOURCE_DIR_QRT="$source_dir" >/dev/null
    local own tile
    own=$(grep -m1 '"command".*consumer.dir' consumer/compile_commands.json)
    tile=$(grep -m1 '"command".*portable/tile.c' consumer/compile_commands.json)
    [[ $own == *"$source_dir/include"* && ! $own =~ \ -(O|W|D|std|fvisibility|ffp)|/view/ ]]
    [[ $tile == *-O3*-ffast-math*-fno-fast-math* ]]
    grep -qx CMAKE_BUILD_TYPE:STRING= consumer/CMakeCache.txt
}

one_message_names_the_missing_packages() {
    PKG_CONFIG_LIBDIR=$PWD/none PKG_CONFIG_PATH='' cmake -S "$source_dir" -B none >/dev/null 2>errors &&
        return 1
    [[ $(grep -c 'CMake Error' errors) -eq 1 ]]
    grep -q 'apt-get install libexpat1-dev libinih-dev libjansson-dev .* zlib1g-dev$' errors
}

the_man_page_has_every_option() {
    local command flag page
    page=$(sed 's/\\-/-/g' "$prefix/share/man/man1/qrt.1")
    for command in devices run quantize eval compare bench optimize inspect check-plugin; do
        sed -n "/^\.SH \"QRT ${command^^}\"/,/^\.SH/p" <<<"$page" | grep -A1 -x .TP >section
        qrt "$command" --help | grep -Eo '^  -[^ ,]+' >flags
        while read -r flag; do
            grep -Eq "^\\\\fB\\\\&$flag(,| |\\\\fR)" section
        done <flags
    done
}

# completed WORD...: what bash offers for the last word.
completed() {
    COMP_WORDS=(qrt "$@") COMP_CWORD=$#
    set +e
    _qrt qrt "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
} 2>/dev/null

bash_completes_commands_options_and_choices() {
    # shellcheck source=packaging/completion.bash
    source "$prefix/share/bash-completion/completions/qrt"
    [[ $(completed qu) == quantize ]]
    [[ $(completed help ins) == inspect ]]
    [[ $(completed quantize model --appr) == --approach ]]
    [[ $(completed quantize model --outp) == --output ]]
    [[ $(completed quantize model --approach "") == "auto static dynamic weights" ]]
    [[ $(completed quantize model --approach = s) == static ]]
    [[ $(completed bench -api a) == async ]]
    [[ $(completed run model -d C) == CPU ]]
    [[ -z $(completed run model --data "") && -z $(completed run "") ]]
}

the_debian_package_needs_its_libraries_but_not_opencl() {
    command -v dpkg-shlibdeps >/dev/null || { echo "skipped: a .deb needs dpkg-dev" && return; }
    cpack --config "$build_dir/CPackConfig.cmake" -B . >/dev/null
    local depends
    depends=$(dpkg-deb --field qrt_*.deb Depends)
    [[ $depends == *libc6*libjansson4* && ! $depends =~ opencl|clblast|-dev ]]
    dpkg-deb --extract qrt_*.deb unpacked
    unpacked/usr/bin/qrt run model -d CPU --text "a fine film" | grep TIVE
    [[ -f unpacked$(dpkg-deb --info qrt_*.deb conffiles) ]]
}

"$case"
