# Builds each release's programs and plugin with its own headers, and runs them with today's library.
# tests/conformance/test_released.py checks the rest.
file(GLOB programs CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*/program.c)
foreach(program ${programs})
  cmake_path(GET program PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  set(name released.${release})
  set(scratch ${CMAKE_CURRENT_BINARY_DIR}/${name})

  add_library(${name}.plugin MODULE ${folder}/plugin.c)
  target_include_directories(${name}.plugin PRIVATE ${folder}/include)
  target_link_libraries(${name}.plugin PRIVATE m)
  set_target_properties(${name}.plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${scratch})

  add_executable(${name} ${program})
  target_include_directories(${name} BEFORE PRIVATE ${folder}/include)
  target_link_libraries(${name} PRIVATE qrt m)
  add_dependencies(${name} ${name}.plugin)

  file(GLOB examples CONFIGURE_DEPENDS ${folder}/examples/*.c)
  foreach(source ${examples})
    cmake_path(GET source STEM example)
    add_executable(${name}.${example} ${source})
    target_include_directories(${name}.${example} BEFORE PRIVATE ${folder}/include)
    target_link_libraries(${name}.${example} PRIVATE qrt Threads::Threads)
  endforeach()

  add_library(${name}.example MODULE ${folder}/examples/plugin/example.c)
  target_include_directories(${name}.example PRIVATE ${folder}/include)
  target_link_libraries(${name}.example PRIVATE m)
  set_target_properties(${name}.example PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${scratch}/example)

  add_test(NAME ${name} COMMAND ${name} ${scratch}/int8 WORKING_DIRECTORY ${folder}/stored)
  set_tests_properties(${name} PROPERTIES LABELS quick TIMEOUT 600
    ENVIRONMENT "${test_environment};QRT_PLUGIN_PATH=${scratch}")
endforeach()
