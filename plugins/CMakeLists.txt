# The example is a project of its own, which builds against an installed qrt.
add_subdirectory(cpu)
add_subdirectory(opencl)

set(list ${CMAKE_CURRENT_SOURCE_DIR}/plugins.ini)
file(GENERATE OUTPUT ${QRT_PLUGIN_DIR}/plugins.ini INPUT ${list})
install(FILES ${list} DESTINATION ${QRT_PLUGIN_INSTALL_DIR} COMPONENT runtime)
