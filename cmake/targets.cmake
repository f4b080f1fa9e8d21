# The kinds of target that qrt is made of.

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

# A shared object exports the names that start with qrt_, and no others.
function(qrt_limit_exports target)
  set(script ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}" LINKER:--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  if(NOT QRT_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# A plugin sees the public headers and its own folder, and may leave no symbol for qrt to supply.
function(qrt_plugin target)
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${QRT_PLUGIN_DIR})
  qrt_limit_exports(${target})
  qrt_warnings(${target})
  install(TARGETS ${target} DESTINATION ${QRT_PLUGIN_INSTALL_DIR} COMPONENT runtime)
  set_property(GLOBAL APPEND PROPERTY QRT_PLUGINS ${target})
endfunction()
