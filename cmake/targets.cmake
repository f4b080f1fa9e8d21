# The kinds of target that qrt is made of. The build tree has the installed layout:
# bin/qrt, lib/libqrt.so and lib/qrt/ for the plugins.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(QRT_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/qrt)

# Contraction is off so that the source alone decides how floats round.
add_compile_options(-ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
if(QRT_SANITIZE)
  add_compile_options(-fsanitize=${QRT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${QRT_SANITIZE})
endif()

function(qrt_warnings target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
    $<$<BOOL:${QRT_WERROR}>:-Werror>)
endfunction()

# A folder of links to the named top-level folders alone. With it as a target's include path,
# an #include that goes against the direction of the dependencies does not compile.
function(qrt_sees target)
  set(view ${PROJECT_BINARY_DIR}/view/${target})
  file(MAKE_DIRECTORY ${view})
  foreach(folder ${ARGN})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
  endforeach()
  target_include_directories(${target} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
endfunction()

# The internal library qrt_<folder>, from every source under the current folder.
function(qrt_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(qrt_${folder} STATIC ${sources})
  qrt_sees(qrt_${folder} ${folder})
  qrt_warnings(qrt_${folder})
endfunction()

# A plugin sees the public headers and its own folder, and may leave no symbol for qrt to supply.
function(qrt_plugin target)
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${QRT_PLUGIN_DIR})
  if(NOT QRT_SANITIZE)
    target_link_options(${target} PRIVATE -Wl,--no-undefined)
  endif()
  qrt_warnings(${target})
  install(TARGETS ${target} DESTINATION lib/qrt)
  set_property(GLOBAL APPEND PROPERTY QRT_PLUGINS ${target})
endfunction()
