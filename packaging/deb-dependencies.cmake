# CPack runs this on the staged files. Its own search for dependencies would make everybody install
# OpenCL's libraries, and would miss those that the plugins open on first use.

if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

# The packages that hold the shared libraries which some files are linked with.
function(packages_linked_by result)
  set(folder ${CPACK_TOPLEVEL_DIRECTORY}/dependencies)
  file(WRITE ${folder}/debian/control "") # the tool expects a source package
  execute_process(COMMAND dpkg-shlibdeps -O ${ARGN} WORKING_DIRECTORY ${folder}
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE
    ERROR_VARIABLE complaints RESULT_VARIABLE failure)
  if(failure OR NOT found MATCHES "shlibs:Depends=(.+)")
    message(FATAL_ERROR "dpkg-shlibdeps, from the package dpkg-dev, failed: ${failure}\n${complaints}")
  endif()
  set(${result} ${CMAKE_MATCH_1} PARENT_SCOPE)
endfunction()

set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(GLOB_RECURSE binaries ${stage}/usr/bin/qrt ${stage}/libqrt.so.*.* ${stage}/libqrt_cpu.so)
packages_linked_by(linked ${binaries})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${linked}")

file(GLOB_RECURSE opencl_plugin ${stage}/libqrt_opencl.so)
if(opencl_plugin)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1 | libopencl1, libclblast1, opencl-icd")
endif()
