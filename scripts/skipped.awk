# Lists what a run of ctest skipped: each whole test, and each case inside a test that ran.
# The two inputs are ctest's output and its LastTest.log.

FNR == NR {
    if (/^\t *[0-9]+ - .* \((Skipped|Disabled|Not Run)\)/) {
        print "  " $3
        whole[$3] = 1
    }
    next
}

/^[0-9]+\/[0-9]+ Test: / { test = $3 }

# cmocka and tests/conftest.py mark a case so. cmocka then counts the cases, and lists them again.
/^\[  SKIPPED \] / && !/ test\(s\), listed below/ && !(test in whole) && !seen[test, $0]++ {
    print "  " test ": " substr($0, 14)
}

# A program that has no way to mark a case prints only the reason.
/^skipped: / { reason[test] = $0 }
/^\[  SKIPPED \] / { marked[test] = 1 }

END {
    for (test in reason)
        if (!(test in whole) && !(test in marked))
            print "  " test ": " reason[test]
}
