# Each test_*.py here is a pytest module that checks the built qrt against other implementations:
# test_sst2.py is conformance.sst2.
file(GLOB modules CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/test_*.py)
foreach(module ${modules})
  string(REGEX REPLACE ".*/test_([^/]*)\\.py$" "conformance.\\1" name ${module})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_LIST_DIR}/run ${module})
  set_tests_properties(${name} PROPERTIES LABELS conformance SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "QRT_BUILD_DIR=${PROJECT_BINARY_DIR};QRT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache")
endforeach()
# The longest start first, so that none runs on alone at the end.
set_tests_properties(conformance.sst2 conformance.subwords conformance.tokenizer conformance.docs
  conformance.calibration_memory conformance.generation conformance.text_tasks
  conformance.transformers PROPERTIES COST 100)
