cmake_minimum_required(VERSION 3.21)
project(qrt VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Quantizes trained models to INT8 and runs them")

option(QRT_TESTS "Build the tests" OFF)
option(QRT_FUZZ "Build the fuzz targets too; needs Clang, the tests and the address sanitizer" OFF)
option(QRT_WERROR "Treat warnings in the source as errors" OFF)
set(QRT_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")

include(cmake/dependencies.cmake)
include(cmake/settings.cmake)
include(cmake/targets.cmake)

foreach(part plugins core quant tasks jobs api)
  add_subdirectory(${part})
endforeach()

# As a part of another project, qrt is the library and its plugins.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

foreach(part check cli bench packaging python)
  add_subdirectory(${part})
endforeach()

if(QRT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
