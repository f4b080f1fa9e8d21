cmake_minimum_required(VERSION 3.21)
project(qrt VERSION 0.1.0 LANGUAGES C)

option(QRT_TESTS "Build the tests" OFF)
option(QRT_WERROR "Treat warnings in the source as errors" OFF)
set(QRT_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/targets.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

foreach(part core quant tasks jobs api plugins/cpu plugins/opencl check cli bench)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

configure_file(conf/plugins.ini ${QRT_PLUGIN_DIR}/plugins.ini COPYONLY)
install(FILES conf/plugins.ini DESTINATION lib/qrt)
install(DIRECTORY conf/ DESTINATION share/qrt/recipes PATTERN plugins.ini EXCLUDE)
install(DIRECTORY include/qrt DESTINATION include)

if(QRT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
