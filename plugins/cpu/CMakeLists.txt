# Only the files of an instruction set's folder are built with its flags.
set(flags_avx2 -mavx2 -mfma -mprfchw)
set(flags_avx_vnni -mavx2 -mfma -mprfchw -mavxvnni)
set(flags_avx512 -mfma -mprfchw -mavx512f -mavx512bw -mavx512dq -mavx512vl)
set(flags_avx512_vnni ${flags_avx512} -mavx512vnni)
# Scheduling before registers are allocated makes GCC spill a tile's sums.
set(flags_neon_dot -march=armv8.2-a+dotprod $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)

set(instruction_sets portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  list(APPEND instruction_sets avx2 avx_vnni avx512 avx512_vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  list(APPEND instruction_sets neon_dot)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c steps/*.c steps/*/*.c)
# That file explains why its loads must not be merged.
set_source_files_properties(steps/pixels/tail_run.c PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
foreach(isa ${instruction_sets})
  file(GLOB isa_sources CONFIGURE_DEPENDS kernels/${isa}/*.c)
  set_source_files_properties(${isa_sources} PROPERTIES COMPILE_OPTIONS "${flags_${isa}}")
  list(APPEND sources ${isa_sources})
endforeach()

# The objects are a library of their own so that tests can call the kernels directly.
add_library(qrt_cpu_objects OBJECT ${sources})
target_include_directories(qrt_cpu_objects PUBLIC
  ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(qrt_cpu_objects PRIVATE QRT_VERSION="${PROJECT_VERSION}")
target_compile_options(qrt_cpu_objects PRIVATE -fno-math-errno)
target_link_libraries(qrt_cpu_objects PUBLIC m Threads::Threads ${CMAKE_DL_LIBS})
qrt_warnings(qrt_cpu_objects)
if(QRT_SANITIZE)
  target_compile_definitions(qrt_cpu_objects PRIVATE QRT_SANITIZED)
endif()

qrt_plugin(qrt_cpu)
target_link_libraries(qrt_cpu PRIVATE qrt_cpu_objects)
