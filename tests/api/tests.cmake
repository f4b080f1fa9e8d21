foreach(example classify quantize threads translate)
  add_executable(${example} ${PROJECT_SOURCE_DIR}/examples/${example}.c)
  target_link_libraries(${example} PRIVATE qrt Threads::Threads)
  qrt_warnings(${example})
endforeach()
add_dependencies(core.runtime.session classify)

target_sources(api.generate PRIVATE
  ${CMAKE_CURRENT_LIST_DIR}/calls.c ${CMAKE_CURRENT_LIST_DIR}/../core/runtime/mocks.c)
add_dependencies(api.generate remote translate)

# libqrt.so comes first, so that it is what answers their calls of qrt.h.
foreach(name text images reports quantize)
  set_target_properties(api.${name} PROPERTIES LINK_LIBRARIES "qrt;cli_test_support")
  target_sources(api.${name} PRIVATE ${CMAKE_CURRENT_LIST_DIR}/calls.c)
endforeach()
add_dependencies(api.text threads)
add_dependencies(api.quantize quantize)
