find_library(CSV_LIBRARY csv REQUIRED)

qrt_library(tasks)
target_link_libraries(qrt_tasks PUBLIC qrt_core PRIVATE ${CSV_LIBRARY})
