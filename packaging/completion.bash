# Bash completion for qrt. It asks the program for its help, so that the two cannot differ.
# shellcheck shell=bash

# _qrt_options PROGRAM COMMAND: a line for each option, such as "-d --device DEVICE".
_qrt_options() {
    "$1" "$2" --help 2>/dev/null | sed -n '/^  -/{s/^  //; s/  .*//; s/, -/ -/; p;}'
}

# _qrt_candidates PROGRAM COMMAND WORD PREVIOUS_WORD. Where there are none, bash offers files.
_qrt_candidates() {
    local value
    if [[ -z $2 || $2 == help ]]; then
        "$1" --help | sed -n '/^Commands:/,/^$/s/^  \([^ ]*\) .*/\1/p'
        [[ -z $2 && $3 == -* ]] && echo --help --version
    elif [[ $3 == -* ]]; then
        _qrt_options "$1" "$2" | tr ' ' '\n' | grep -e '^-'
        echo --help
    elif [[ $4 == -* ]]; then
        value=$(_qrt_options "$1" "$2" | awk -v flag="$4" '$1 == flag || $2 == flag { print $NF }')
        case $value in
        DEVICE) "$1" devices 2>/dev/null | grep -Ex '[^ ]+' && echo AUTO ;;
        *'|'*) echo "${value//|/ }" ;;
        esac
    fi
}

_qrt() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 command=
    [[ $COMP_CWORD -gt 1 ]] && command=${COMP_WORDS[1]}
    # Bash makes three words of --flag=value.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=
    mapfile -t COMPREPLY < <(
        compgen -W "$(_qrt_candidates "$program" "$command" "$word" "$previous")" -- "$word"
    )
}

complete -o default -F _qrt qrt
