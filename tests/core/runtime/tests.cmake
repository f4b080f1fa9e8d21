foreach(variant mock mock_future)
  add_library(${variant} MODULE ${CMAKE_CURRENT_LIST_DIR}/mock_plugin.c)
  target_include_directories(${variant} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${variant} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mocks)
endforeach()
target_compile_definitions(mock_future PRIVATE MOCK_ABI=99)

foreach(name registry mixed auto_concurrency request_concurrency)
  target_sources(core.runtime.${name} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/mocks.c)
  add_dependencies(core.runtime.${name} mock mock_future qrt)
endforeach()

# The example is the one program that goes through libqrt.so.
add_executable(classify ${PROJECT_SOURCE_DIR}/examples/classify.c)
target_link_libraries(classify PRIVATE qrt)
qrt_warnings(classify)
add_dependencies(core.runtime.session classify)
