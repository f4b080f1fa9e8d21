# Turns the overview of `qrt --help`, and then each command's help after a line "Command: NAME",
# into roff.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/\|/, "|\\:", text) # a long list of choices may break there
    gsub(/-/, "\\-", text)
    while (sub(/`/, "\\fB", text) && sub(/`/, "\\fR", text))
        continue
    return "\\&" text
}

NR == 1 {
    summary = $0
    sub(/^qrt /, "", summary)
    sub(/\.$/, "", summary)
    printf ".TH QRT 1 \"\" \"%s\"\n.nh\n.ad l\n.SH NAME\nqrt \\- %s\n", version, summary
    next
}

/^$/ {
    print ".PP"
    next
}

/^Usage: / {
    print ".SH SYNOPSIS\n" roff(substr($0, length("Usage: ") + 1))
    next
}

/^Command: / {
    print ".SH \"QRT " toupper($2) "\""
    next
}

$0 == "Commands:" {
    print ".SH COMMANDS"
    next
}

/^[^ ].*:$/ {
    print ".SS " roff(substr($0, 1, length($0) - 1))
    next
}

/^  qrt / {
    print roff(substr($0, 3)) "\n.br"
    next
}

# A command or an option, and after a gap perhaps the start of its description.
/^  [^ ]/ {
    entry = substr($0, 3)
    gap = index(entry "  ", "  ")
    print ".TP\n\\fB" roff(substr(entry, 1, gap - 1)) "\\fR"
    $0 = substr(entry, gap)
}

/[^ ]/ {
    sub(/^ +/, "")
    print roff($0)
}
