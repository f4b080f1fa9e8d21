find_library(CSV_LIBRARY csv REQUIRED)
find_library(NETTLE_LIBRARY nettle REQUIRED) # for Base64
find_path(STB_HEADERS stb/stb_image_resize.h REQUIRED)

qrt_library(tasks)
target_include_directories(qrt_tasks SYSTEM PRIVATE ${STB_HEADERS})
target_link_libraries(qrt_tasks PUBLIC qrt_core PRIVATE ${CSV_LIBRARY} ${NETTLE_LIBRARY})
