# The Python package, as python/CMakeLists.txt lays it out in the build tree.
if(TARGET qrt_python)
  add_test(NAME python COMMAND ${PROJECT_SOURCE_DIR}/tests/conformance/run ${CMAKE_CURRENT_LIST_DIR})
  set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python QRT_BUILD_DIR=${PROJECT_BINARY_DIR}
    QRT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
  set_tests_properties(python PROPERTIES LABELS python SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "${environment}")
elseif(NOT QRT_SANITIZE)
  add_test(NAME python COMMAND ${CMAKE_COMMAND} -E echo "skipped: the package needs python3-dev")
  set_tests_properties(python PROPERTIES LABELS python SKIP_REGULAR_EXPRESSION skipped)
endif()
