#!/bin/sh
# man-page.sh OUTPUT [EMULATOR...] PROGRAM
# Writes the man page from the program's own help, so that the two cannot differ.
set -eu
here=$(dirname "$0")
output=$1
shift

overview=$("$@" --help)
version=$("$@" --version)
commands=$(printf '%s\n' "$overview" | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\) .*/\1/p')
help=$(for command in $commands; do
    printf '\nCommand: %s\n' "$command"
    "$@" "$command" --help
done)

printf '%s\n%s\n' "$overview" "$help" |
    awk -v version="$version" -f "$here/help-to-man.awk" >"$output.partial"
cat "$here/man-page-end.roff" >>"$output.partial"
mv "$output.partial" "$output"
