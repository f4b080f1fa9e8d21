# Not among the quick tests: a program outside the build cannot use a sanitized library.
set_tests_properties(packaging.installed PROPERTIES LABELS packaging)
add_dependencies(packaging.installed qrt qrt_cli qrt_man_page)
