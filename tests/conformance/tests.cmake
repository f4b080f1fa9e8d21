function(conformance_test name)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_LIST_DIR}/run ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS conformance SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "QRT_BUILD_DIR=${PROJECT_BINARY_DIR};QRT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
endfunction()

# Each test_*.py here is a pytest module that checks the built qrt against other implementations:
# test_sst2.py is conformance.sst2.
file(GLOB modules CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/test_*.py)
foreach(module ${modules})
  string(REGEX REPLACE ".*/test_([^/]*)\\.py$" "conformance.\\1" name ${module})
  conformance_test(${name} ${module})
endforeach()
# The modules in settings/ have the reference libraries save folders, with varied settings. They run
# together, so as to import those libraries once for each version.
conformance_test(conformance.settings ${CMAKE_CURRENT_LIST_DIR}/settings)
conformance_test(conformance.settings_newer --newer ${CMAKE_CURRENT_LIST_DIR}/settings)
# The longest start first, so that none runs on alone at the end.
set_tests_properties(conformance.sst2 conformance.subwords conformance.tokenizer conformance.docs
  conformance.calibration_memory conformance.generation conformance.text_tasks
  conformance.transformers conformance.settings conformance.settings_newer PROPERTIES COST 100)
