# How everything is compiled, and where it goes. None of this reaches a project that includes qrt.

include(GNUInstallDirs)
set(QRT_PLUGIN_INSTALL_DIR ${CMAKE_INSTALL_LIBDIR}/qrt)

# The build tree is laid out like an installed one, so that qrt finds its plugins in both.
get_property(many_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
set(tree ${PROJECT_BINARY_DIR})
if(many_configurations)
  string(APPEND tree /$<CONFIG>)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${tree}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${tree}/lib)
set(QRT_PLUGIN_DIR ${tree}/lib/qrt)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT many_configurations)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
else()
  # The build type and the flags are the other project's, but qrt's speed, its rounding and the
  # names of its plugins must not depend on what that project chose for its own code.
  if(NOT CMAKE_BUILD_TYPE AND NOT many_configurations)
    string(APPEND CMAKE_C_FLAGS " ${CMAKE_C_FLAGS_RELEASE}")
  endif()
  add_compile_options(-fno-fast-math -Wno-error)
  set(CMAKE_UNITY_BUILD OFF)
  set(CMAKE_DEBUG_POSTFIX "")
endif()

# Contraction is off so that the source alone decides how floats round.
add_compile_options(-ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
if(QRT_SANITIZE)
  add_compile_options(-fsanitize=${QRT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${QRT_SANITIZE})
endif()
# Counters alone, which cost the tests little. Tracing comparisons would slow every loop.
if(QRT_FUZZ)
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
endif()
