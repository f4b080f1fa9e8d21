foreach(name tiles kernels linear_kernels attention worker)
  target_link_libraries(plugins.cpu.${name} PRIVATE qrt_cpu_objects)
endforeach()

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  return()
endif()

# The x86 tiles are built a second time over SIMDe, under other names, to run on any x86 CPU.
set(cpu_dir ${PROJECT_SOURCE_DIR}/plugins/cpu)
add_library(cpu_emulation INTERFACE)
target_include_directories(cpu_emulation INTERFACE ${cpu_dir})
target_compile_definitions(cpu_emulation INTERFACE QRT_EMULATE_X86 SIMDE_NO_INLINE)
# SIMDe's own additions overflow where the instructions wrap.
target_compile_options(cpu_emulation INTERFACE -O1 -fwrapv -fno-sanitize=all -Wno-psabi)

add_library(cpu_emulated_tiles STATIC)
foreach(isa avx2 avx_vnni avx512 avx512_vnni)
  target_sources(cpu_emulated_tiles PRIVATE ${cpu_dir}/kernels/${isa}/tile.c)
  target_compile_definitions(cpu_emulated_tiles PRIVATE tiles_${isa}=emulated_${isa})
endforeach()
target_link_libraries(cpu_emulated_tiles PRIVATE cpu_emulation)
target_link_libraries(plugins.cpu.tiles PRIVATE cpu_emulated_tiles)

# Few machines have AVX-VNNI. This is the whole plugin with those kernels, for any that has AVX2.
file(GLOB vnni_sources CONFIGURE_DEPENDS ${cpu_dir}/kernels/avx_vnni/*.c)
add_library(cpu_emulated_isa OBJECT ${CMAKE_CURRENT_LIST_DIR}/emulated_isa.c)
target_include_directories(cpu_emulated_isa PRIVATE ${cpu_dir})
add_library(cpu_emulated_vnni MODULE ${vnni_sources}
  "$<FILTER:$<TARGET_OBJECTS:qrt_cpu_objects>,EXCLUDE,/isa\\.c\\.o$|/kernels/[^/]*/[^/]*$>")
target_compile_options(cpu_emulated_vnni PRIVATE -mavx2 -mfma)
target_link_libraries(cpu_emulated_vnni PRIVATE cpu_emulated_isa cpu_emulation m)
set_target_properties(cpu_emulated_vnni PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/check)
add_dependencies(check.check cpu_emulated_vnni)

# Otherwise clang-tidy would check these sources twice.
set_target_properties(cpu_emulated_tiles cpu_emulated_vnni PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
