pkg_check_modules(CORE_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL jansson inih libzip libutf8proc expat zlib)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)

qrt_library(core)
target_compile_definitions(qrt_core PRIVATE QRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(qrt_core PUBLIC
  PkgConfig::CORE_LIBRARIES ${NANOPB_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)
