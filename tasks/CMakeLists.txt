find_library(CSV_LIBRARY csv REQUIRED)
find_library(NETTLE_LIBRARY nettle REQUIRED) # for Base64
find_path(STB_HEADERS stb/stb_image_resize.h REQUIRED)

qrt_library(tasks)
target_include_directories(qrt_tasks SYSTEM PRIVATE ${STB_HEADERS})
target_link_libraries(qrt_tasks PUBLIC qrt_core PRIVATE ${CSV_LIBRARY} ${NETTLE_LIBRARY})

# libqrt.so exports what qrt.h declares, and nothing else.
add_library(qrt SHARED $<TARGET_OBJECTS:qrt_core> $<TARGET_OBJECTS:qrt_tasks>)
target_include_directories(qrt INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(qrt PRIVATE qrt_tasks)
target_link_options(qrt PRIVATE -Wl,--exclude-libs,ALL -Wl,--as-needed)
set_target_properties(qrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(TARGETS qrt DESTINATION lib)
