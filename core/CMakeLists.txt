qrt_library(core)
target_compile_definitions(qrt_core PRIVATE QRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(qrt_core PUBLIC
  qrt_needs::jansson qrt_needs::inih qrt_needs::zip qrt_needs::utf8proc qrt_needs::expat
  qrt_needs::zlib qrt_needs::bzip2 qrt_needs::lzma qrt_needs::zstd
  qrt_needs::nanopb qrt_needs::nettle Threads::Threads ${CMAKE_DL_LIBS} m)

# Relative to the folder that holds the program's, so that an installed tree can be moved.
cmake_path(GET CMAKE_INSTALL_FULL_BINDIR PARENT_PATH prefix)
file(RELATIVE_PATH library_folder ${prefix} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE runtime/devices/catalog.c PROPERTY COMPILE_DEFINITIONS
  QRT_LIBRARY_FOLDER="${library_folder}")
