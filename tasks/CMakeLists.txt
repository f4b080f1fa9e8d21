qrt_library(tasks)
target_link_libraries(qrt_tasks PUBLIC qrt_core
  PRIVATE qrt_needs::csv qrt_needs::stb)
