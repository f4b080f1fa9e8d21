# The program with which bench/run measures the machine's limits. It is not installed.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_executable(bench_limits limits.c)
  target_link_libraries(bench_limits PRIVATE Threads::Threads)
  set_target_properties(bench_limits PROPERTIES
    OUTPUT_NAME limits RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  qrt_warnings(bench_limits)
endif()

# The C calls that python_call.py compares with Python's.
add_executable(bench_call call.c)
target_link_libraries(bench_call PRIVATE qrt::qrt)
set_target_properties(bench_call PROPERTIES
  OUTPUT_NAME call RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
qrt_warnings(bench_call)
