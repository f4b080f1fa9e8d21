# The OpenCL plugin. It links the ICD loader, and opens CLBlast only when a model needs it.

find_package(OpenCL QUIET)
find_path(QRT_CLBLAST_HEADERS clblast_c.h)
if(NOT OpenCL_FOUND OR NOT QRT_CLBLAST_HEADERS)
  message(STATUS "Not building the OpenCL plugin: it needs the headers of OpenCL and CLBlast")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-DFILES=${kernels}" -DOUTPUT=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${kernels} embed.cmake
  COMMENT "Embedding the OpenCL kernels"
  VERBATIM)

qrt_plugin(qrt_opencl ${sources} ${embedded})
target_compile_definitions(qrt_opencl PRIVATE
  CL_TARGET_OPENCL_VERSION=120 PLUGIN_VERSION="${PROJECT_VERSION}")
target_include_directories(qrt_opencl SYSTEM PRIVATE ${QRT_CLBLAST_HEADERS})
target_link_libraries(qrt_opencl PRIVATE OpenCL::OpenCL Threads::Threads ${CMAKE_DL_LIBS})
