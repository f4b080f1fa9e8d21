# These tests run the real program.
add_library(cli_test_support STATIC ${CMAKE_CURRENT_LIST_DIR}/program.c)
target_link_libraries(cli_test_support PUBLIC test_support)
add_dependencies(cli_test_support qrt_cli)

file(GLOB cli_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}
  ${CMAKE_CURRENT_LIST_DIR}/test_*.c)
foreach(source ${cli_tests})
  string(REGEX REPLACE "test_(.*)\\.c$" "cli.\\1" name ${source})
  target_link_libraries(${name} PRIVATE cli_test_support)
endforeach()
add_dependencies(cli.describe check_example check_faulty)
