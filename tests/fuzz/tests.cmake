# Each fuzz_*.c is a libFuzzer program, built with QRT_FUZZ and run by scripts/fuzz.

file(GLOB fuzz_targets CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/fuzz_*.c)
file(GLOB fuzz_support CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
list(REMOVE_ITEM fuzz_support ${fuzz_targets})

# Not what is fuzzed, so its branches do not count. In other builds it is there for the linter.
add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL ${fuzz_support})
target_include_directories(fuzz_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fuzz_support PUBLIC qrt_tasks qrt_quant)
qrt_warnings(fuzz_support)
if(NOT QRT_FUZZ)
  target_sources(fuzz_support PRIVATE ${fuzz_targets})
  return()
endif()
target_compile_options(fuzz_support PUBLIC -fno-sanitize-coverage=inline-8bit-counters,pc-table)

add_custom_target(fuzz)
foreach(source ${fuzz_targets})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE _ . name ${name})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer
    LINKER:--wrap=plan_blocks,--wrap=picture_check_size
    LINKER:--wrap=run_state_prepare,--wrap=check_extents)
  add_dependencies(${name} qrt_cpu)
  add_dependencies(fuzz ${name})
endforeach()
