set(here ${CMAKE_CURRENT_LIST_DIR})
add_library(service_test_support STATIC ${here}/process.c)
target_link_libraries(service_test_support PUBLIC cli_test_support)
foreach(name allocations forks host soak writes)
  target_link_libraries(service.${name} PRIVATE service_test_support)
endforeach()

# Valgrind cannot run a sanitized program, so this is not among the quick tests.
target_sources(service.scaling PRIVATE ${here}/big_graphs.c)
set_tests_properties(service.scaling PROPERTIES LABELS scaling COST 50)
foreach(name forks overwriting)
  target_sources(service.${name} PRIVATE ${here}/../core/runtime/mocks.c)
  add_dependencies(service.${name} mock)
endforeach()
add_dependencies(service.host qrt)
target_link_options(service.writes PRIVATE LINKER:--wrap=renameat2)
target_sources(service.allocations PRIVATE ${here}/shortage.c)
target_link_options(service.allocations PRIVATE
  LINKER:--wrap=mmap,--wrap=munmap,--wrap=pthread_create,--wrap=pthread_join)

if(QRT_SANITIZE)
  target_compile_definitions(service_test_support PUBLIC QRT_SANITIZED)
endif()
target_link_options(service.forks PRIVATE LINKER:--wrap=dlopen)
