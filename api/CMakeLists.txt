qrt_library(api)
target_link_libraries(qrt_api PUBLIC qrt_jobs)

# libqrt.so exports what qrt.h declares, and nothing else.
add_library(qrt SHARED $<TARGET_OBJECTS:qrt_core> $<TARGET_OBJECTS:qrt_api>)
target_include_directories(qrt INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(qrt PRIVATE qrt_jobs)
target_link_options(qrt PRIVATE -Wl,--exclude-libs,ALL -Wl,--as-needed)
set_target_properties(qrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(TARGETS qrt DESTINATION lib)
