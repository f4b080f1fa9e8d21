# What is installed beside the programs and libraries, which install themselves. The components are
# `runtime`, `development` and `documentation`.

install(DIRECTORY ${PROJECT_SOURCE_DIR}/conf/ DESTINATION ${CMAKE_INSTALL_DATADIR}/qrt/recipes
  COMPONENT runtime)

# ---- For other builds ----

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/qrt TYPE INCLUDE COMPONENT development)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/qrt)
write_basic_package_version_file(qrt-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT qrt_targets NAMESPACE qrt:: FILE qrt-targets.cmake DESTINATION ${package_dir}
  COMPONENT development)
install(FILES qrt-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/qrt-config-version.cmake
  DESTINATION ${package_dir} COMPONENT development)

file(RELATIVE_PATH headers_from_libraries
  ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(qrt.pc.in qrt.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/qrt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT development)

# ---- For people ----

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC
  COMPONENT documentation PATTERN __pycache__ EXCLUDE)
install(FILES ../README.md ../CHANGELOG.md ../CONTRIBUTING.md TYPE DOC COMPONENT documentation)
install(FILES completion.bash RENAME qrt
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT documentation)

# The man page is made from the program's help, so the program has to run here.
add_custom_target(qrt_man_page ALL)
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(page ${CMAKE_CURRENT_BINARY_DIR}/qrt.1)
  add_custom_command(OUTPUT ${page}
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/man-page.sh ${page}
            ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:qrt_cli>
    DEPENDS qrt_cli man-page.sh help-to-man.awk man-page-end.roff
    COMMENT "Writing the man page"
    VERBATIM)
  target_sources(qrt_man_page PRIVATE ${page})
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT documentation)
else()
  message(STATUS "Not writing the man page: a cross build needs an emulator for it")
endif()

# ---- The Debian package ----

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The qrt project" CACHE STRING "The Debian package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION
  "qrt reads ONNX files, OpenVINO's IR and Hugging Face folders, quantizes them
with no retraining, shows what that cost, and runs them on the CPU, on OpenCL
or on a device plugin. This package has the program, the C library and its
headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/deb-dependencies.cmake)

# People edit the list of plugins, so an upgrade must not replace it unasked.
cmake_path(ABSOLUTE_PATH QRT_PLUGIN_INSTALL_DIR BASE_DIRECTORY /usr OUTPUT_VARIABLE plugins)
set(control ${CMAKE_CURRENT_BINARY_DIR}/control)
file(WRITE ${control}/conffiles "${plugins}/plugins.ini\n")
file(WRITE ${control}/shlibs "libqrt ${PROJECT_VERSION_MAJOR} qrt (>= ${PROJECT_VERSION})\n")
file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/conffiles ${control}/shlibs ${control}/triggers)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
