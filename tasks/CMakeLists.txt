find_library(CSV_LIBRARY csv REQUIRED)
find_library(NETTLE_LIBRARY nettle REQUIRED) # for Base64

qrt_library(tasks)
target_link_libraries(qrt_tasks PUBLIC qrt_core PRIVATE ${CSV_LIBRARY} ${NETTLE_LIBRARY})
