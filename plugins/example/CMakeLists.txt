# Builds against an installed qrt:  cmake -S . -B build -DCMAKE_PREFIX_PATH=<qrt's prefix>
cmake_minimum_required(VERSION 3.21)
project(qrt_example LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(qrt REQUIRED)

add_library(qrt_example MODULE example.c)
target_link_libraries(qrt_example PRIVATE qrt::headers m)
set_target_properties(qrt_example PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
