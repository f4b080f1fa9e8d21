#!/bin/sh
# Follows docs/plugins.md: installs qrt, builds the example against the installed headers alone, and
# runs a quantized model on it with the installed program.
set -eu
source_dir=$1 build_dir=$2 model=$3 scratch=$4

cmake --install "$build_dir" --prefix "$scratch/prefix"
cp -r "$source_dir/plugins/example" "$scratch/device"
cd "$scratch/device"
cmake -S . -B build -DCMAKE_PREFIX_PATH="$scratch/prefix"
cmake --build build

export PATH="$scratch/prefix/bin:$PATH" QRT_PLUGIN_PATH="$PWD/build"
qrt devices | grep -x EXAMPLE
printf 'sentence\na fine film\na dull film\n' >"$scratch/samples.tsv"
qrt quantize "$model" --data "$scratch/samples.tsv" -o "$scratch/int8"
for device in EXAMPLE REFERENCE; do
    qrt run "$scratch/int8" -d $device --text "a fine film" --profile --json >"$scratch/$device.json"
done
