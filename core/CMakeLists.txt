pkg_check_modules(CORE_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL jansson inih libzip libutf8proc)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)

qrt_library(core)
target_compile_definitions(qrt_core PRIVATE QRT_VERSION="${PROJECT_VERSION}")
target_link_libraries(qrt_core PUBLIC
  PkgConfig::CORE_LIBRARIES ${NANOPB_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

# libqrt.so exports what qrt.h declares, and nothing else.
add_library(qrt SHARED $<TARGET_OBJECTS:qrt_core>)
target_include_directories(qrt INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(qrt PRIVATE qrt_core)
target_link_options(qrt PRIVATE -Wl,--exclude-libs,ALL -Wl,--as-needed)
set_target_properties(qrt PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(TARGETS qrt DESTINATION lib)
