# The OpenCL tests share trial.c, and PoCL's cache of compiled code. They are left out when the
# plugin is, and skip themselves when there is no device.

set(opencl_tests plugins.opencl.kernels plugins.opencl.layers plugins.opencl.products plugins.opencl.driver
  plugins.opencl.process plugins.opencl.transformer plugins.opencl.contract
  plugins.opencl.translation plugins.opencl.corpus)
if(NOT TARGET qrt_opencl)
  set_target_properties(${opencl_tests} PROPERTIES EXCLUDE_FROM_ALL ON)
  set_tests_properties(${opencl_tests} PROPERTIES DISABLED ON)
  return()
endif()

add_library(opencl_trial OBJECT ${CMAKE_CURRENT_LIST_DIR}/trial.c)
target_link_libraries(opencl_trial PUBLIC test_support)
foreach(test ${opencl_tests})
  target_link_libraries(${test} PRIVATE opencl_trial)
endforeach()

# The plugin's calls to OpenCL find the meddler's definitions first.
find_package(OpenCL QUIET)
add_library(opencl_meddler OBJECT ${CMAKE_CURRENT_LIST_DIR}/meddler.c)
target_include_directories(opencl_meddler PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(opencl_meddler SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
foreach(test plugins.opencl.driver plugins.opencl.process)
  target_link_libraries(${test} PRIVATE opencl_meddler)
  set_target_properties(${test} PROPERTIES ENABLE_EXPORTS ON)
endforeach()

# Compiling is most of the tests' time. So build folders share a cache if the environment names one,
# and PoCL keeps the code that it made for a program's binary instead of making more for a launch.
set(pocl_cache "$ENV{POCL_CACHE_DIR}")
if(NOT pocl_cache)
  set(pocl_cache ${PROJECT_BINARY_DIR}/test-cache/pocl)
endif()
set_property(TEST ${opencl_tests} APPEND PROPERTY ENVIRONMENT
  POCL_CACHE_DIR=${pocl_cache} POCL_WORK_GROUP_SPECIALIZATION=0)
# A process that exits in the middle of a compile frees nothing.
set_property(TEST plugins.opencl.process APPEND PROPERTY ENVIRONMENT
  ASAN_OPTIONS=${asan_options}:detect_leaks=0)

# Oclgrind is preloaded, which a sanitizer's runtime does not allow. It reports on the standard
# error, and leaves the exit status alone.
if(QRT_SANITIZE)
  return()
endif()
find_program(OCLGRIND oclgrind)
foreach(program kernels layers)
  set(test plugins.opencl.oclgrind.${program})
  if(OCLGRIND)
    add_test(NAME ${test} COMMAND ${OCLGRIND} --data-races --uniform-writes --check-api
      --max-wgsize 256 --local-mem-size 32768 $<TARGET_FILE:plugins.opencl.${program}>)
    set_tests_properties(${test} PROPERTIES LABELS quick TIMEOUT 600
      FAIL_REGULAR_EXPRESSION "Kernel: ;Invalid ;data race;divergence;OCLGRIND;Oclgrind -"
      ENVIRONMENT QRT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
  else()
    add_test(NAME ${test} COMMAND ${CMAKE_COMMAND} -E echo "skipped: oclgrind is not installed")
    set_tests_properties(${test} PROPERTIES LABELS quick SKIP_REGULAR_EXPRESSION skipped)
  endif()
endforeach()
