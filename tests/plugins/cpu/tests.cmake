# The x86 tiles are built a second time over SIMDe, under other names, to run on any CPU.
set(cpu_dir ${PROJECT_SOURCE_DIR}/plugins/cpu)
add_library(cpu_emulated_tiles STATIC)
foreach(isa avx2 avx_vnni avx512_vnni)
  target_sources(cpu_emulated_tiles PRIVATE ${cpu_dir}/kernels/${isa}/tile.c)
  target_compile_definitions(cpu_emulated_tiles PRIVATE tiles_${isa}=emulated_${isa})
endforeach()
target_include_directories(cpu_emulated_tiles PRIVATE ${cpu_dir})
target_compile_definitions(cpu_emulated_tiles PRIVATE QRT_EMULATE_X86 SIMDE_NO_INLINE)
# SIMDe's own additions overflow where the instructions wrap.
target_compile_options(cpu_emulated_tiles PRIVATE -O1 -fwrapv -fno-sanitize=all -Wno-psabi)

target_link_libraries(plugins.cpu.tiles PRIVATE qrt_cpu_objects cpu_emulated_tiles)
target_link_libraries(plugins.cpu.kernels PRIVATE qrt_cpu_objects)
target_link_libraries(plugins.cpu.attention PRIVATE qrt_cpu_objects)
target_link_libraries(plugins.cpu.worker PRIVATE qrt_cpu_objects)
