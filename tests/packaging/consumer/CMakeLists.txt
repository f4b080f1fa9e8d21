# Somebody else's project, which builds PROGRAM with an installed qrt, or with the one at QRT_URL.
# It sets no build type, and has flags and target names that a careless dependency would trip over.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES C)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-ffast-math)
foreach(name bench_limits check classify cli core man_page test_support)
  add_custom_target(${name})
endforeach()

if(QRT_URL)
  include(FetchContent)
  FetchContent_Declare(qrt GIT_REPOSITORY ${QRT_URL} GIT_TAG ${QRT_COMMIT})
  FetchContent_MakeAvailable(qrt)
else()
  find_package(qrt 0.1 REQUIRED)
endif()

add_executable(consumer ${PROGRAM})
target_link_libraries(consumer PRIVATE qrt::qrt)
