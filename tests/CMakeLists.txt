# Each test_*.c is a cmocka program, named by its path: tests/core/base/test_file.c is core.base.file.
# They need no downloaded model, and have the label "quick".
# A tests.cmake in any folder here adds what its tests need beyond that.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
get_property(plugins GLOBAL PROPERTY QRT_PLUGINS)

# The tests' own code is not where their time goes, and optimising it fully would be.
add_compile_options(-O1)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(test_support PUBLIC PkgConfig::CMOCKA)
foreach(library qrt_check qrt_api qrt_jobs qrt_tasks qrt_quant qrt_core)
  if(TARGET ${library})
    target_link_libraries(test_support PUBLIC ${library})
  endif()
endforeach()

# Through AUTO, any test may load an OpenCL driver. PoCL's LLVM gives the thread that does so a signal
# stack from the heap, which AddressSanitizer would take for its own and try to unmap.
set(asan_options use_sigaltstack=0)
set(test_environment QRT_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache ASAN_OPTIONS=${asan_options}
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/plugins/opencl/driver_leaks.txt)

file(GLOB_RECURSE programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(source ${programs})
  string(REGEX REPLACE "test_([^/]*)\\.c$" "\\1" name ${source})
  string(REPLACE "/" "." name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(plugins)
    add_dependencies(${name} ${plugins})
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS quick SKIP_RETURN_CODE 77 TIMEOUT 600
    ENVIRONMENT "${test_environment}")
endforeach()

file(GLOB_RECURSE additions CONFIGURE_DEPENDS tests.cmake)
foreach(addition ${additions})
  include(${addition})
endforeach()
