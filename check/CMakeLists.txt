qrt_library(check)
target_link_libraries(qrt_check PUBLIC qrt_core)
