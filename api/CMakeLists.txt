qrt_library(api)
target_link_libraries(qrt_api PUBLIC qrt_jobs)

# Other projects see two targets: qrt::headers, which is all that a plugin needs, and qrt::qrt.
add_library(qrt_headers INTERFACE)
add_library(qrt::headers ALIAS qrt_headers)
set_target_properties(qrt_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(qrt_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

add_library(qrt SHARED $<TARGET_OBJECTS:qrt_core> $<TARGET_OBJECTS:qrt_api>)
add_library(qrt::qrt ALIAS qrt)
set_target_properties(qrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(qrt INTERFACE qrt_headers PRIVATE qrt_jobs)
qrt_limit_exports(qrt)
# Plugins, which are never unloaded, keep pointers to the library's functions.
target_link_options(qrt PRIVATE LINKER:-z,nodelete)
get_property(plugins GLOBAL PROPERTY QRT_PLUGINS)
add_dependencies(qrt ${plugins})

install(TARGETS qrt qrt_headers EXPORT qrt_targets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
