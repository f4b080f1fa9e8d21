# The program that tests/conformance/tokens.py compares with transformers.
add_executable(print_tokens ${CMAKE_CURRENT_LIST_DIR}/print_tokens.c)
target_link_libraries(print_tokens PRIVATE qrt_tasks)
qrt_warnings(print_tokens)

target_sources(test_support PRIVATE ${CMAKE_CURRENT_LIST_DIR}/fixture.c)
